//! The programs that can be copied to a host: this one, and those in the folder of binaries.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use openssl::sha::Sha256;
use zester_config::MasterSettings;

use crate::cache::Cache;
use crate::settings::{get, own_path};
use crate::{Result, at};

const PROGRAM: &str = "zester-call";

pub struct Builds {
    folder: PathBuf,
    pub all: Vec<Build>,
}

pub struct Build {
    /// As `uname -m` has it.
    pub machine: String,
    pub checksum: String,
    pub size: u64,
    /// Held open, so that an upgrade meanwhile cannot part it from its checksum.
    file: File,
}

impl Builds {
    pub fn find(settings: &MasterSettings, cache: &Cache) -> Result<Self> {
        let named = get(&settings.raw, "ssh_binaries")?.map(own_path);
        let (folder, mut all) = (named.clone().unwrap_or_else(|| settings.config_dir.join("binaries")), Vec::new());
        if named.is_some() || folder.exists() {
            for entry in std::fs::read_dir(&folder).map_err(at(&folder))? {
                let entry = entry.map_err(at(&folder))?;
                let (machine, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path().join(PROGRAM));
                if path.exists() && machine.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
                    all.push(Build::open(machine, &path, cache).map_err(at(&path))?);
                }
            }
        }
        let (own, machine) = (Path::new("/proc/self/exe"), std::env::consts::ARCH);
        if !all.iter().any(|build| build.machine == machine) {
            all.push(Build::open(machine.into(), own, cache).map_err(at(own))?);
        }
        Ok(Self { folder, all })
    }

    /// What to do for a host that no build runs on. `system` is as `uname -sm` has it.
    pub fn remedy(&self, system: &str) -> String {
        match system.strip_prefix("Linux ") {
            Some(machine) => format!(
                "Put the {PROGRAM} of a release for {machine} at {}. Releases need only glibc 2.28.",
                self.folder.join(machine).join(PROGRAM).display()
            ),
            None => "It runs only on Linux; -r still works.".into(),
        }
    }
}

impl Build {
    fn open(machine: String, path: &Path, cache: &Cache) -> io::Result<Self> {
        let file = File::open(path)?;
        let found = file.metadata()?;
        let mut build = Self { machine, checksum: String::new(), size: found.len(), file };
        let stamp = format!("{:?}", (found.dev(), found.ino(), found.len(), found.ctime(), found.ctime_nsec()));
        let known = cache.recall::<(String, String)>("checksum", &build.machine).filter(|(of, _)| *of == stamp);
        build.checksum = match known {
            Some((_, checksum)) => checksum,
            None => {
                let mut hasher = Sha256::new();
                build.each_piece(|piece| {
                    hasher.update(piece);
                    Ok(())
                })?;
                let checksum = zester_wire::crypto::hex(&hasher.finish());
                cache.remember("checksum", &build.machine, &(stamp, &checksum));
                checksum
            }
        };
        Ok(build)
    }

    /// Many threads may read it at once.
    pub fn each_piece(&self, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut buffer = vec![0; 256 << 10];
        for offset in (0..self.size).step_by(buffer.len()) {
            let length = (self.size - offset).min(buffer.len() as u64) as usize;
            self.file.read_exact_at(&mut buffer[..length], offset)?;
            take(&buffer[..length])?;
        }
        Ok(())
    }
}
