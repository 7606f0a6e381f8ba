//! What needs only a shell on the host: a raw command, the roster's hooks, and handing it a key.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use zester_value::{file, text};

use super::bootstrap::{as_line, loader, quoted};
use super::{Client, Connection, Failure, Finished};
use crate::host::{Host, Key};

const LARGEST_SCRIPT: u64 = 1 << 20;
/// On the host, once the pre-flight script has succeeded.
const FLOWN: &str = r#""$HOME/.cache/zester/pre-flight-done""#;

const ADD_KEY: &str = r#"umask 077; keys=$HOME/.ssh/authorized_keys
mkdir -p "$HOME/.ssh" && touch "$keys" || exit
grep -qF "$blob" "$keys" && exit
[ -z "$(tail -c 1 "$keys")" ] || echo >>"$keys"
printf '%s\n' "$key" >>"$keys" || exit
! command -v restorecon >/dev/null || restorecon -F "$HOME/.ssh" "$keys""#;

fn text_of(path: &Path) -> Result<String, Failure> {
    let unreadable = |cause: String| Failure::Here(format!("cannot read {}: {cause}", path.display()));
    let bytes = file::read(path, LARGEST_SCRIPT).map_err(|cause| unreadable(cause.to_string()))?;
    Ok(text::decode(&bytes).map_err(|cause| unreadable(cause.discreet()))?.replace("\r\n", "\n"))
}

impl Client {
    /// Has the login shell run `command`, whatever its status.
    pub fn run(&self, host: &Host, command: &str, input: &[u8]) -> Result<Finished, Failure> {
        let end = Connection::open(self.command(host, command, false)?, None)?.converse(input)?;
        // The command's own status can be ssh's too.
        end.login_failure().filter(|_| end.stdout.is_empty()).map_or(Ok(end), Err)
    }

    fn must_run(&self, what: &'static str, host: &Host, command: &str, input: &[u8]) -> Result<(), Failure> {
        let end = self.run(host, command, input)?;
        match end.status {
            Some(0) => Ok(()),
            status => Err(Failure::Preparation { what, status: status.unwrap_or(-1), said: end.last_words() }),
        }
    }

    /// `ssh_pre_hook`, and `ssh_pre_flight` if it has never succeeded or `flies_again`.
    pub fn run_hooks(&self, host: &Host, flies_again: bool) -> Result<(), Failure> {
        host.pre_hook.iter().try_for_each(|hook| self.must_run("ssh_pre_hook", host, hook, &[]))?;
        let Some((script, arguments)) = &host.pre_flight else { return Ok(()) };
        let arguments = arguments.iter().map(|it| quoted(it)).collect::<Result<Vec<_>, _>>()?.join(" ");
        let lines = [
            (!flies_again).then(|| format!("[ ! -e {FLOWN} ] || exit 0")),
            Some(format!("(set -- {arguments}; eval {}) </dev/null", quoted(&text_of(script)?)?)),
            (!host.wipes).then(|| {
                format!("status=$?; [ $status = 0 ] || exit $status; mkdir -p \"$(dirname {FLOWN})\" && true >{FLOWN}")
            }),
        ];
        let script = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
        self.must_run("ssh_pre_flight", host, &loader(), &as_line(&script))
    }

    /// Adds the host's key, or else ours, to the login's `authorized_keys`.
    pub fn deploy_key(&self, host: &Host) -> Result<(), Failure> {
        let private = if let Key::File(path) = &host.key { path.clone() } else { self.own_key_made()? };
        let public = private.with_added_extension("pub");
        let key = text_of(&public)?;
        let blob = key.split_whitespace().nth(1).filter(|_| key.trim().lines().count() == 1);
        let blob = blob.ok_or_else(|| Failure::Here(format!("{} is not a public key", public.display())))?;
        let script = format!("key={} blob={}\n{ADD_KEY}", quoted(key.trim())?, quoted(blob)?);
        self.must_run("--key-deploy", host, &loader(), &as_line(&script))
    }

    fn own_key_made(&self) -> Result<PathBuf, Failure> {
        static MAKING: Mutex<()> = Mutex::new(());
        let (_turn, key) = (MAKING.lock().unwrap_or_else(PoisonError::into_inner), &self.own_key);
        if key.exists() {
            return Ok(key.clone());
        }
        let failed = |cause: &dyn std::fmt::Display| Failure::Here(format!("cannot make {}: {cause}", key.display()));
        let folder = key.parent().map(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder));
        folder.transpose().map_err(|cause| failed(&cause))?;
        let mut keygen = Command::new("ssh-keygen");
        keygen.args(["-q", "-t", "rsa", "-N", "", "-C", "zester-ssh", "-f"]).arg(key).stdin(Stdio::null());
        let made = keygen.output().map_err(|cause| failed(&cause))?;
        if made.status.success() { Ok(key.clone()) } else { Err(failed(&String::from_utf8_lossy(&made.stderr).trim())) }
    }
}
