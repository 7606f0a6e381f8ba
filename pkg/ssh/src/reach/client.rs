//! The command line of the system's `ssh`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use zester_config::MasterSettings;

use super::Failure;
use crate::cache::Cache;
use crate::host::{Host, Key};
use crate::settings::{get, own_path};

pub struct Client {
    /// Where salt-ssh keeps its key.
    pub(super) own_key: PathBuf,
    /// The file that the `sshconfig` roster was told to read.
    ssh_config: Option<PathBuf>,
    cache: Cache,
    askpass: OnceLock<Result<PathBuf, String>>,
}

impl Client {
    pub fn new(settings: &MasterSettings, cache: Cache) -> crate::Result<Self> {
        const KEY: &str = "ssh/salt-ssh.rsa";
        let [usual, salts] = [&settings.pki_dir, Path::new("/etc/salt/pki/master")].map(|keys| keys.join(KEY));
        // A user who had a `pki/master` would be taken to run a master.
        let new = if nix::unistd::geteuid().is_root() { usual.clone() } else { settings.state_dir.join(KEY) };
        let own_key = [usual, salts].into_iter().find(|key| key.exists()).unwrap_or(new);
        let is_roster = settings.raw.get("roster").is_some_and(|kind| kind == "sshconfig");
        let ssh_config = get(&settings.raw, "ssh_config_file")?.filter(|_| is_roster).map(own_path);
        Ok(Self { own_key, ssh_config, cache, askpass: OnceLock::new() })
    }

    /// With `is_new`, it shares no connection that ssh's own settings have kept open.
    pub fn command(&self, host: &Host, remote: &str, is_new: bool) -> Result<Command, Failure> {
        let mut ssh = Command::new("ssh");
        ssh.args(["-T", "-o", "RemoteCommand=none"]).args(is_new.then_some("-oControlPath=none"));
        self.ssh_config.iter().for_each(|file| _ = ssh.arg("-F").arg(file));
        host.user.iter().for_each(|user| _ = ssh.arg("-l").arg(user));
        host.port.iter().for_each(|port| _ = ssh.arg("-p").arg(port.to_string()));
        self.keys(host).iter().for_each(|key| _ = ssh.arg("-i").arg(key));
        host.forwards.iter().for_each(|forward| _ = ssh.arg("-R").arg(forward));
        self.answer_questions(&mut ssh, host)?;
        host.options.iter().for_each(|option| _ = ssh.arg("-o").arg(option));
        ssh.arg(format!("-oConnectTimeout={}", host.timeout.as_secs()));
        ssh.args(["--", &host.address, remote]);
        Ok(ssh)
    }

    fn keys(&self, host: &Host) -> Vec<PathBuf> {
        // Once it is given any key, ssh no longer tries these.
        let usual = ["id_rsa", "id_ecdsa", "id_ed25519"].map(|name| own_path("~/.ssh".into()).join(name));
        match &host.key {
            Key::File(path) => vec![path.clone()],
            Key::Usual if self.own_key.exists() => {
                [self.own_key.clone()].into_iter().chain(usual).filter(|key| key.exists()).collect()
            }
            Key::Usual | Key::Agent => Vec::new(),
        }
    }

    /// Many hosts are reached at once, so ssh never asks the terminal.
    fn answer_questions(&self, ssh: &mut Command, host: &Host) -> Result<(), Failure> {
        if host.password.is_none() && host.passphrase.is_none() {
            ssh.arg("-oBatchMode=yes");
            return Ok(());
        }
        let store = || self.cache.store("askpass", include_bytes!("askpass.sh"), 0o700).map_err(|it| it.to_string());
        let askpass = self.askpass.get_or_init(store).clone().map_err(Failure::Here)?;
        ssh.args(["-oBatchMode=no", "-oNumberOfPasswordPrompts=1"]);
        ssh.args(host.password.is_none().then_some("-oPasswordAuthentication=no"));
        // In that method the server words the question, and could ask for the key's passphrase.
        ssh.args(host.passphrase.is_some().then_some("-oKbdInteractiveAuthentication=no"));
        ssh.env("SSH_ASKPASS", askpass).env("SSH_ASKPASS_REQUIRE", "force");
        ssh.env("ZESTER_SSH_STARTER", std::process::id().to_string());
        ssh.env("ZESTER_SSH_PASSWORD", host.password.as_deref().unwrap_or_default());
        ssh.env("ZESTER_SSH_PASSPHRASE", host.passphrase.as_deref().unwrap_or_default());
        Ok(())
    }
}
