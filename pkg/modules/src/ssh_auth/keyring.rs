//! A user's `authorized_keys` file, edited in memory and written once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use zester_host::accounts::User;
use zester_host::files::{Attributes, Content};
use zester_host::process::{Command, which};
use zester_kit::edit::Limit;
use zester_state::prelude::*;

use super::key::Key;
use crate::accounts::Policy;

pub const NO_HOME: &str = "Failed to add the ssh key. Is the home directory available, and/or does the key file exist?";

struct Line {
    /// Without its end.
    bytes: Vec<u8>,
    key: Option<Box<Key>>,
    /// How many times the file had been tidied when the line was added.
    age: usize,
}

#[derive(Default)]
pub struct Keyring {
    /// The user and the file. `None` if there is no such user.
    place: Option<(User, PathBuf)>,
    is_new: bool,
    /// `None` for a line that has been removed.
    lines: Vec<Option<Line>>,
    /// Where each key is, by its blob. One may be listed several times, with different options.
    places: HashMap<String, Vec<usize>>,
    /// Salt drops blank lines and outer spaces whenever it does more than add a line.
    tidyings: usize,
}

/// An edited file, and what to report once it is written.
pub struct Edit(pub Keyring, pub Report);

impl Keyring {
    pub fn read(cx: &Context, user: &str, config: &str) -> Result<Self> {
        let Some(user) = cx.host.user_named(user)? else { return Ok(Self::default()) };
        let path = Path::new(&user.home).join(expand(config, &user)?);
        let content = match cx.host.stat(&path)? {
            Some(found) if !found.is_file() => fail!("{} is not a regular file", path.display()),
            Some(_) => Some(Limit::KEYS.read(&cx.host, &path)?),
            None => None,
        };
        let mut keyring = Self { place: Some((user, path)), is_new: content.is_none(), ..Self::default() };
        for line in content.iter().flat_map(|content| content.split_inclusive(|byte| *byte == b'\n')) {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            keyring.push(line.to_vec(), Key::parse(&String::from_utf8_lossy(line)));
        }
        Ok(keyring)
    }

    fn push(&mut self, bytes: Vec<u8>, key: Option<Key>) {
        key.iter().for_each(|key| self.places.entry(key.blob.clone()).or_default().push(self.lines.len()));
        self.lines.push(Some(Line { bytes, key: key.map(Box::new), age: self.tidyings }));
    }

    pub fn has_user(&self) -> bool {
        self.place.is_some()
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.lines.iter().flatten().filter_map(|line| line.key.as_deref())
    }

    fn listings(&self, blob: &str) -> Vec<(usize, &Key)> {
        let key_at = |at: &usize| Some((*at, self.lines.get(*at)?.as_ref()?.key.as_deref()?));
        self.places.get(blob).into_iter().flatten().filter_map(key_at).collect()
    }

    /// Gives Salt's word for the change, if there is one. Of several lines with the key, only those that the state is
    /// about change: those with its options, or else with its comment, or else all.
    pub fn put(&mut self, cx: &Context, key: &Key) -> Option<&'static str> {
        let all = self.listings(&key.blob);
        let likenesses: [&dyn Fn(&Key) -> bool; 4] = [
            &|other| other == key,
            &|other| other.options == key.options,
            &|other| other.comment == key.comment && !key.comment.is_empty(),
            &|_| true,
        ];
        let alike = likenesses.iter().map(|is_like| all.iter().filter(|(_, other)| is_like(other)).collect::<Vec<_>>());
        let ours = alike.into_iter().find(|ours| !ours.is_empty()).unwrap_or_default();
        if ours.len() < all.len() {
            cx.warn(
                "The key is also listed with other options or another comment. Those lines stay, and still admit it.",
            );
        }
        let shown = ours.first().map(|(_, other)| other.to_string());
        let places: Vec<_> = ours.iter().map(|(at, _)| *at).collect();
        cx.differs("key", shown, Some(key.to_string())).then(|| self.place_at(&places, key))
    }

    /// Leaves exactly these lines for one key.
    pub fn put_only(&mut self, cx: &Context, wanted: &[&Key]) -> Option<&'static str> {
        let all = self.listings(&wanted.first()?.blob);
        let missing: Vec<_> = wanted.iter().filter(|key| all.iter().all(|(_, other)| other != *key)).collect();
        let mut unwanted: Vec<_> = all.iter().filter(|(_, other)| !wanted.contains(other)).map(|(at, _)| *at).collect();
        let shown =
            |keys: &mut dyn Iterator<Item = &Key>| Some(keys.map(Key::to_string).collect::<Vec<_>>().join("\n"));
        let found = shown(&mut all.iter().map(|(_, key)| *key)).filter(|_| !all.is_empty());
        let (differs, word) =
            (!missing.is_empty() || !unwanted.is_empty(), if all.is_empty() { "New" } else { "Updated" });
        cx.note("key", differs, || (found.into(), shown(&mut wanted.iter().copied()).into()));
        for key in missing {
            self.place_at(unwanted.pop().as_slice(), key);
        }
        self.clear(&unwanted);
        differs.then_some(word)
    }

    /// With no places, it is added.
    fn place_at(&mut self, places: &[usize], key: &Key) -> &'static str {
        if places.is_empty() {
            self.push(key.to_string().into_bytes(), Some(key.clone()));
            return "New";
        }
        self.tidyings += 1;
        let line = || Line { bytes: key.to_string().into_bytes(), key: Some(key.clone().into()), age: self.tidyings };
        places.iter().for_each(|at| self.lines[*at] = Some(line()));
        "Updated"
    }

    fn clear(&mut self, places: &[usize]) {
        self.tidyings += usize::from(!places.is_empty());
        places.iter().for_each(|at| self.lines[*at] = None);
    }

    /// False if the key was not there.
    pub fn remove(&mut self, cx: &Context, blob: &str) -> bool {
        let found = self.listings(blob).first().map(|(_, key)| key.to_string());
        let places = self.places.remove(blob).unwrap_or_default();
        self.clear(&places);
        cx.differs("key", found, None)
    }

    fn content(&self) -> Vec<u8> {
        let lines = self.lines.iter().flatten().filter_map(|line| match line.age < self.tidyings {
            true => Some(line.bytes.trim_ascii()).filter(|bytes| !bytes.is_empty()),
            false => Some(&line.bytes[..]),
        });
        lines.flat_map(|bytes| [bytes, b"\n"]).collect::<Vec<_>>().concat()
    }

    pub fn previewed_as(self, cx: &Context, forecast: String, report: Report) -> Check<Edit> {
        let changes = if Policy::of(cx).preview_has_changes { report.changes.clone() } else { Dict::new() };
        Check::differs(Edit(self, report), forecast, changes)
    }
}

impl Edit {
    pub fn write(self, host: Writer) -> Result<Report> {
        let content = self.0.content();
        let Self(Keyring { place, is_new, .. }, report) = self;
        let (user, path) = place.ok_or_else(|| Error::public(NO_HOME))?;
        if !is_new {
            host.write(&path, Content::Bytes(&content), Attributes::default())?;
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
        let made = new_folder.iter().map(|folder| (*folder, dict! { "directory" => "new" })).collect();
        host.write(&path, Content::Bytes(&content), theirs(0o600)).map_err(|it| Error::from(it).with_changes(made))?;
        // Under SELinux, sshd reads the file only if it has the right label.
        if which("restorecon").is_some() {
            let labelled = host.run(&Command::new("restorecon").args(new_folder).arg(&path));
            labelled.map_err(|error| Error::from(error).with_changes(report.changes.clone()))?;
        }
        Ok(report)
    }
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
