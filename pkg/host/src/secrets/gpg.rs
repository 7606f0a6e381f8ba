//! Decrypting OpenPGP messages with the `gpg` program.

use std::path::Path;
use std::time::Duration;

use super::MAX_SIZE;
use crate::Host;
use crate::process::{Command, Exit, which};

const TIMEOUT: Duration = Duration::from_secs(30);

/// The error is a reason that quotes nothing of the message.
pub fn decrypt(host: &Host, armoured: &str, keydir: &Path) -> Result<Vec<u8>, String> {
    if which("gpg").is_none() {
        return Err("the program gpg is not installed".into());
    }
    if !keydir.is_dir() {
        return Err(format!("the keyring {} does not exist; set 'gpg_keydir'", keydir.display()));
    }
    let gpg = Command { output_limit: MAX_SIZE as usize, ..Command::new("gpg") }.arg("--homedir").arg(keydir);
    let gpg = gpg.args(["--batch", "--no-tty", "--status-fd", "2", "--decrypt"]).stdin(armoured).timeout(TIMEOUT);
    let output = host.ask(&gpg.only_reading()).map_err(|error| error.to_string())?;
    let report = output.stderr.text();
    let says =
        |status| report.lines().filter_map(|line| line.strip_prefix("[GNUPG:] ")).any(|it| it.starts_with(status));
    // A signature whose key is not in the keyring makes the status 2.
    let is_decrypted = output.succeeded() || (says("DECRYPTION_OKAY") && !says("BADSIG"));
    match output.exit {
        Exit::Signal(_) | Exit::TimedOut => Err(format!("gpg {}", output.exit)),
        _ if output.stdout.dropped > 0 => Err("it is larger than 16 MiB".into()),
        _ if is_decrypted => Ok(output.stdout.bytes),
        _ if says("KEY_CONSIDERED") && says("ERROR pkdecrypt_failed") => {
            Err(format!("its key in {} cannot be used; it may need a passphrase", keydir.display()))
        }
        _ if says("NO_SECKEY") => Err(format!("it is not encrypted to a secret key in {}", keydir.display())),
        _ => Err(format!("it is damaged, or gpg cannot use the keyring {}", keydir.display())),
    }
}
