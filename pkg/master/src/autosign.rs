//! Which new keys are accepted or rejected with no operator.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use zester_config::{MAX_FILE, MasterSettings};
use zester_pattern::{Flags, Regex, glob};
use zester_value::{Dict, file, text};
use zester_wire::MinionId;

use crate::keys::KeyState;
use crate::{Error, Result};

/// Where a key that no operator has judged belongs. It uses up the id's file in `minions_autosign`.
pub fn judge(settings: &MasterSettings, id: &MinionId, grains: &Dict) -> KeyState {
    let rules = &settings.admission;
    let names_id = |lines: Vec<String>| lines.iter().any(|line| matches(line, id.as_str()));
    // Whoever could change this list could only keep a key out.
    match rules.autoreject_file.as_deref().map(|path| lines(path, |_| true).map(names_id)) {
        Some(Ok(true)) => return KeyState::Rejected,
        Some(Err(error)) => {
            tracing::error!("no key is accepted unattended: {error}");
            return KeyState::Pending;
        }
        _ => {}
    }
    let is_signed = settings.auto_accept
        || rules.autosign_file.as_deref().is_some_and(|path| names_id(trusted_lines(settings, path)))
        || takes_stub(settings, id)
        || rules.autosign_grains_dir.as_deref().is_some_and(|folder| has_listed_grain(settings, folder, grains));
    if is_signed { KeyState::Accepted } else { KeyState::Pending }
}

/// A line is a glob or a regular expression. A plain name is neither, so its dots match only dots.
fn matches(line: &str, id: &str) -> bool {
    let is_plain = line.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter));
    let as_regex = || Regex::new(&format!(r"(?:{line})\Z"), Flags::default())?.match_start(id).map(|it| it.is_some());
    glob::matches(line, id) || !is_plain && as_regex().unwrap_or(false)
}

/// Without comments. A missing file has none.
fn lines(path: &Path, is_trusted: impl Fn(u32) -> bool) -> Result<Vec<String>> {
    let read = || {
        let (open, mut bytes) = (file::open(path)?, Vec::new());
        if !is_trusted(open.metadata()?.mode()) {
            return Err(io::Error::other("others than its owner can write it"));
        }
        match open.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 {
            size if size > MAX_FILE => Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE >> 20))),
            _ => Ok(bytes),
        }
    };
    let bytes = match read() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.map_err(Error::file(path))?,
    };
    let lines = text::decode(&bytes).map_err(Error::file(path))?.lines().map(str::trim);
    Ok(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect())
}

fn trusted_lines(settings: &MasterSettings, path: &Path) -> Vec<String> {
    let writable = if settings.admission.permissive_pki_access { 0o002 } else { 0o022 };
    let found = lines(path, |mode| mode & writable == 0);
    found.inspect_err(|error| tracing::warn!("a list accepts no key: {error}")).unwrap_or_default()
}

fn takes_stub(settings: &MasterSettings, id: &MinionId) -> bool {
    let stub = settings.pki_dir.join("minions_autosign").join(id.as_str());
    let (Ok(made), timeout) =
        (fs::metadata(&stub).and_then(|stub| stub.modified()), settings.admission.autosign_timeout)
    else {
        return false;
    };
    let has_expired = !timeout.is_zero() && made.elapsed().is_ok_and(|age| age > timeout);
    if has_expired {
        tracing::warn!("{} is older than `autosign_timeout`, and is removed", stub.display());
    }
    fs::remove_file(&stub).is_ok() && !has_expired
}

/// The files come from the folder, so that no name of a stranger's becomes a path.
fn has_listed_grain(settings: &MasterSettings, folder: &Path, grains: &Dict) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        let value = entry.file_name().to_str().and_then(|name| grains.get(name)).filter(|value| !value.is_none());
        value.is_some_and(|value| trusted_lines(settings, &entry.path()).contains(&value.to_string()))
    })
}
