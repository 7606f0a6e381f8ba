//! Where files and pillar come from, besides the roots.

use std::path::{Path, PathBuf};
use std::time::Duration;

use zester_pattern::{Flags, Regex};

use crate::reader::Reader;
use crate::{GitRemote, Role, git};

/// One of `fileserver_backend`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileBackend {
    Roots,
    Git,
    /// What depends on it fails.
    Unsupported(String),
}

impl FileBackend {
    pub fn named(name: &str) -> Self {
        match name {
            "roots" => Self::Roots,
            "gitfs" | "git" => Self::Git,
            other => Self::Unsupported(other.to_owned()),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Roots => "roots",
            Self::Git => "gitfs",
            Self::Unsupported(name) => name,
        }
    }
}

/// What the file server keeps to itself. The default is nothing.
#[derive(Clone, Debug, Default)]
pub struct HiddenFiles {
    pub regexes: Vec<Regex>,
    pub globs: Vec<String>,
    /// Links are not listed.
    pub links: bool,
    /// What is in a folder that a link leads to is not listed.
    pub behind_links: bool,
}

#[derive(Clone)]
pub struct GpgSettings {
    pub keydir: PathBuf,
    pub must_succeed: bool,
    /// How long a process remembers what it has decrypted.
    pub cache_ttl: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct PillarCacheSettings {
    pub ttl: Duration,
    pub on_disk: bool,
}

#[derive(Clone)]
pub struct SourceSettings {
    pub backends: Vec<FileBackend>,
    pub hidden: HiddenFiles,
    /// Empty unless gitfs is among the backends.
    pub gitfs: Vec<GitRemote>,
    /// One list for each `git` in `ext_pillar`.
    pub git_pillar: Vec<Vec<GitRemote>>,
    /// Where fetched repositories are kept.
    pub git_dir: PathBuf,
    /// A master fetches at intervals, and does not trust those who ask. Without one, each job fetches.
    pub is_of_master: bool,
    /// Whether each fetch of a gitfs remote is an event.
    pub fires_events: bool,
    /// For a command of `ext_pillar` or `master_tops`.
    pub command_timeout: Duration,
    pub gpg: GpgSettings,
    pub pillar_cache: Option<PillarCacheSettings>,
}

/// None has a default among the raw settings.
pub(crate) const NAMES: &str = "fileserver_backend fileserver_ignoresymlinks fileserver_followsymlinks \
    file_ignore_regex file_ignore_glob gitfs_remotes git_fetch_timeout git_pillar_includes ext_pillar_timeout \
    exclude_ext_pillar gpg_keydir gpg_decrypt_must_succeed gpg_cache gpg_cache_ttl decrypt_pillar \
    decrypt_pillar_delimiter decrypt_pillar_default decrypt_pillar_renderers pillar_cache pillar_cache_ttl \
    pillar_cache_backend fileserver_events";

impl SourceSettings {
    pub(crate) fn read(reader: &mut Reader, role: Role, cache_dir: &Path) -> Self {
        let backends = backends(reader);
        let gitfs = git::gitfs_remotes(reader);
        let has_gitfs = backends.contains(&FileBackend::Git);
        if !gitfs.is_empty() && !has_gitfs {
            reader.warn("gitfs_remotes", "has no effect, since `fileserver_backend` does not list gitfs");
        }
        let keydir: Option<PathBuf> = reader.given("gpg_keydir").flatten();
        let gpg_ttl = reader.given("gpg_cache_ttl").unwrap_or(Duration::from_secs(86_400));
        Self {
            backends,
            hidden: hidden(reader),
            gitfs: if has_gitfs { gitfs } else { Vec::new() },
            git_pillar: git::pillar_remotes(reader),
            git_dir: cache_dir.join("git"),
            is_of_master: role == Role::Master,
            fires_events: reader.given("fileserver_events").unwrap_or(false),
            command_timeout: reader.given("ext_pillar_timeout").unwrap_or(Duration::from_secs(45)),
            gpg: GpgSettings {
                keydir: reader.files.dir.join(keydir.unwrap_or_else(|| "gpgkeys".into())),
                must_succeed: reader.given("gpg_decrypt_must_succeed").unwrap_or(true),
                cache_ttl: reader.given("gpg_cache").unwrap_or(false).then_some(gpg_ttl),
            },
            pillar_cache: (role == Role::Master).then(|| pillar_cache(reader)).flatten(),
        }
    }

    /// Those of gitfs, then those of pillar.
    pub fn git_remotes(&self) -> impl Iterator<Item = &GitRemote> {
        self.gitfs.iter().chain(self.git_pillar.iter().flatten())
    }
}

fn backends(reader: &mut Reader) -> Vec<FileBackend> {
    let Some(names) = reader.given::<Vec<String>>("fileserver_backend") else { return vec![FileBackend::Roots] };
    let backends: Vec<_> = names.iter().map(|name| FileBackend::named(name)).collect();
    for other in backends.iter().filter(|backend| matches!(backend, FileBackend::Unsupported(_))) {
        let problem = format!("supports only roots and gitfs: what needs the files of {} will fail", other.name());
        reader.warn("fileserver_backend", &problem);
    }
    backends
}

fn hidden(reader: &mut Reader) -> HiddenFiles {
    let patterns: Vec<String> = reader.given("file_ignore_regex").unwrap_or_default();
    let regexes: Result<Vec<_>, _> = patterns.iter().map(|pattern| Regex::new(pattern, Flags::default())).collect();
    HiddenFiles {
        regexes: regexes
            .map_err(|error| reader.refuse("file_ignore_regex", format!("has an {error}")))
            .unwrap_or_default(),
        globs: reader.given("file_ignore_glob").unwrap_or_default(),
        links: reader.given("fileserver_ignoresymlinks").unwrap_or(false),
        behind_links: !reader.given("fileserver_followsymlinks").unwrap_or(true),
    }
}

fn pillar_cache(reader: &mut Reader) -> Option<PillarCacheSettings> {
    reader.given::<bool>("pillar_cache").filter(|is_on| *is_on)?;
    let backend = reader.given("pillar_cache_backend").unwrap_or_else(|| "disk".to_owned());
    if !matches!(&*backend, "disk" | "memory") {
        reader.refuse("pillar_cache_backend", "must be disk or memory".into());
    }
    let ttl = reader.given("pillar_cache_ttl").unwrap_or(Duration::from_secs(3600));
    Some(PillarCacheSettings { ttl, on_disk: backend == "disk" })
}
