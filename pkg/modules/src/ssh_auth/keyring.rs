//! A user's `authorized_keys` file, edited in memory and written once.

use std::path::{Path, PathBuf};

use zester_host::accounts::User;
use zester_host::files::{Attributes, Content};
use zester_host::process::{Command, which};
use zester_state::prelude::*;

use super::key::Key;
use crate::accounts::Policy;

pub const NO_HOME: &str = "Failed to add the ssh key. Is the home directory available, and/or does the key file exist?";

/// The bytes of a line, without its end, and the key on it.
type Line = (Vec<u8>, Option<Key>);

#[derive(Default)]
pub struct Keyring {
    /// The user and the file. `None` if there is no such user.
    place: Option<(User, PathBuf)>,
    is_new: bool,
    lines: Vec<Line>,
}

/// An edited file, and what to report once it is written.
pub struct Edit(pub Keyring, pub Report);

impl Keyring {
    pub fn read(cx: &Context, user: &str, config: &str) -> Result<Self> {
        let Some(user) = cx.host.user_named(user)? else { return Ok(Self::default()) };
        let path = Path::new(&user.home).join(expand(config, &user)?);
        if cx.host.stat(&path)?.is_some_and(|found| !found.is_file()) {
            fail!("{} is not a regular file", path.display());
        }
        let content = cx.host.read_if_present(&path)?;
        let lines = content.iter().flat_map(|content| content.split_inclusive(|byte| *byte == b'\n'));
        let lines = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line));
        let lines = lines.map(|line| (line.to_vec(), Key::parse(&String::from_utf8_lossy(line)))).collect();
        Ok(Self { place: Some((user, path)), is_new: content.is_none(), lines })
    }

    pub fn has_user(&self) -> bool {
        self.place.is_some()
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.lines.iter().filter_map(|(_, key)| key.as_ref())
    }

    /// Gives Salt's word for the change, if there is one.
    pub fn put(&mut self, cx: &Context, key: &Key) -> Option<&'static str> {
        let same: Vec<_> = self.keys().filter(|other| other.blob == key.blob).collect();
        let shown = same.iter().find(|other| **other != key).or(same.first()).map(ToString::to_string);
        let line = (key.to_string().into_bytes(), Some(key.clone()));
        if !cx.differs("key", shown, Some(key.to_string())) {
            return None;
        }
        if same.is_empty() {
            self.lines.push(line);
            return Some("New");
        }
        self.tidy();
        self.lines.iter_mut().filter(|other| holds(other, &key.blob)).for_each(|other| other.clone_from(&line));
        Some("Updated")
    }

    /// False if the key was not there.
    pub fn remove(&mut self, cx: &Context, blob: &str) -> bool {
        let found = self.keys().find(|key| key.blob == blob).map(Key::to_string);
        let is_there = cx.differs("key", found, None);
        if is_there {
            self.tidy();
            self.lines.retain(|line| !holds(line, blob));
        }
        is_there
    }

    /// Salt drops blank lines and outer spaces whenever it rewrites the file.
    fn tidy(&mut self) {
        self.lines.iter_mut().for_each(|(bytes, _)| *bytes = bytes.trim_ascii().to_vec());
        self.lines.retain(|(bytes, _)| !bytes.is_empty());
    }

    pub fn previewed_as(self, cx: &Context, forecast: String, report: Report) -> Check<Edit> {
        let changes = if Policy::of(cx).preview_has_changes { report.changes.clone() } else { Dict::new() };
        Check::differs(Edit(self, report), forecast, changes)
    }
}

impl Edit {
    pub fn write(self, host: Writer) -> Result<Report> {
        let Self(Keyring { place, is_new, lines }, report) = self;
        let (user, path) = place.ok_or_else(|| Error::public(NO_HOME))?;
        let content: Vec<_> = lines.iter().flat_map(|(bytes, _)| [bytes.as_slice(), b"\n"]).collect();
        if !is_new {
            host.write(&path, Content::Bytes(&content.concat()), Attributes::default())?;
            return Ok(report);
        }
        if path.starts_with(&user.home) && !Path::new(&user.home).is_dir() {
            return Err(Error::public(NO_HOME));
        }
        let theirs = |mode| Attributes { uid: Some(user.uid), gid: Some(user.gid), mode: Some(mode) };
        let new_folder = path.parent().filter(|folder| !folder.is_dir());
        if let Some(folder) = new_folder {
            host.make_parents(folder, Attributes::default())?;
            host.make_directory(folder, theirs(0o700))?;
        }
        host.write(&path, Content::Bytes(&content.concat()), theirs(0o600))?;
        // Under SELinux, sshd reads the file only if it has the right label.
        if which("restorecon").is_some() {
            host.run(&Command::new("restorecon").args(new_folder).arg(&path))?;
        }
        Ok(report)
    }
}

fn holds((_, key): &Line, blob: &str) -> bool {
    key.as_ref().is_some_and(|key| key.blob == blob)
}

/// Fills in the tokens of sshd's `AuthorizedKeysFile`.
fn expand(config: &str, user: &User) -> Result<String> {
    let (mut path, mut letters) = (String::new(), config.chars());
    while let Some(letter) = letters.next() {
        match (letter == '%').then(|| letters.next()) {
            None | Some(Some('%')) => path.push(letter),
            Some(Some('u')) => path += &user.name,
            Some(Some('U')) => path += &user.uid.to_string(),
            Some(Some('h')) => path += &user.home,
            Some(Some(other)) => fail!("AuthorizedKeysFile path: unknown token character \"%{other}\""),
            Some(None) => fail!("AuthorizedKeysFile path: Last character can't be escape character"),
        }
    }
    Ok(path)
}
