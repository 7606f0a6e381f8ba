//! Debian's PostgreSQL with its default settings, in a folder of its own.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tokio::process::Command;
use zester_cmd::common::Failure;

pub const URL: &str = "postgresql://postgres@127.0.0.1/postgres";

/// It ends with the namespace.
pub struct Database {
    programs: PathBuf,
    pub pid: u32,
}

/// Gives what it printed.
pub async fn succeed(command: &mut Command) -> Result<String, Failure> {
    let output = command.kill_on_drop(true).output().await?;
    if !output.status.success() {
        let [said, complained] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        return Err(format!("{:?} failed: {complained}{said:.1000}", command.as_std().get_program()).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

impl Database {
    pub async fn start(folder: &Path) -> Result<Self, Failure> {
        let releases = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let programs = releases.map(|release| release.path().join("bin")).filter(|it| it.join("initdb").exists()).max();
        let (programs, data) = (programs.ok_or("install Debian's postgresql first")?, folder.join("database"));
        let account = nix::unistd::User::from_name("postgres")?.ok_or("there is no account postgres")?;
        fs::set_permissions(folder, Permissions::from_mode(0o711))?;
        fs::create_dir(&data)?;
        std::os::unix::fs::chown(&data, Some(account.uid.as_raw()), Some(account.gid.as_raw()))?;
        let own = |program: &str, arguments: &[&str]| {
            let mut command = Command::new(programs.join(program));
            command
                .uid(account.uid.as_raw())
                .gid(account.gid.as_raw())
                .current_dir(&data)
                .env("PGDATA", &data)
                .args(arguments);
            command
        };
        succeed(&mut own("initdb", &["--no-sync", "--auth=trust", "--locale=C.UTF-8"])).await?;
        succeed(&mut own("pg_ctl", &["start", "--log=log", "--options=-c unix_socket_directories="])).await?;
        let pid = fs::read_to_string(data.join("postmaster.pid"))?.lines().next().unwrap_or_default().parse()?;
        Ok(Self { programs, pid })
    }

    pub async fn number(&self, query: &str) -> Result<f64, Failure> {
        Ok(succeed(Command::new(self.programs.join("psql")).args(["-XAtc", query, URL])).await?.parse()?)
    }
}
