//! This host's private keys.

use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use age::x25519::Identity;
use zeroize::Zeroizing;

const MAX_SIZE: u64 = 1 << 20;

/// The keys in a file made by `age-keygen` or `secrets.keygen`. The error quotes nothing from it.
pub fn load(path: &Path) -> Result<Vec<Identity>, String> {
    let problem = |what: &str| format!("the identity {} {what}", path.display());
    let unreadable = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => problem("does not exist; set 'age_identity', or make one with secrets.keygen"),
        _ => problem(&format!("cannot be read: {error}")),
    };
    let file = zester_value::file::open(path).map_err(unreadable)?;
    let found = file.metadata().map_err(unreadable)?;
    if found.uid() != crate::accounts::acting_accounts().uid || found.mode() & 0o077 != 0 {
        return Err(problem("must belong to the user that runs zester and be closed to others (mode 0600)"));
    }
    let size = found.len().min(MAX_SIZE);
    let mut bytes = Zeroizing::new(Vec::with_capacity(size as usize + 1));
    file.take(size).read_to_end(&mut bytes).map_err(unreadable)?;
    let keys = str::from_utf8(&bytes).ok().and_then(|text| entries(text).map(|line| line.parse().ok()).collect());
    keys.filter(|keys: &Vec<_>| !keys.is_empty())
        .ok_or_else(|| problem("must hold AGE-SECRET-KEY-1 lines; SSH keys, plugins and passphrases are not supported"))
}

/// The lines of a file of keys that are not blank or comments.
pub fn entries(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}
