//! Editing a text file as a string, while its stray bytes, byte order mark, line endings, owner, mode and extended
//! attributes stay as they are.

pub mod diff;
mod encoding;
mod strays;
mod text;

use std::path::{Path, PathBuf};

use zester_host::Host;
use zester_host::files::{Attributes, Content, LARGEST_READ, Stat};
use zester_state::forecast::Foreseen;
use zester_state::prelude::*;

pub use encoding::{Encoding, Unencodable};
use text::Layout;

/// How much of a file is read to edit it. Each line costs memory of its own.
#[derive(Clone, Copy)]
pub struct Limit {
    pub bytes: u64,
    pub lines: usize,
}

impl Limit {
    pub const USUAL: Self = Self { bytes: LARGEST_READ, lines: 4_000_000 };
    /// For a list of keys, which any user can fill as they like.
    pub const KEYS: Self = Self { bytes: 16 << 20, lines: 200_000 };

    pub fn read(self, host: &Host, path: &Path) -> Result<Vec<u8>> {
        let bytes = host.read_up_to(path, self.bytes)?;
        if bytes.len() > self.lines && bytes.iter().filter(|byte| **byte == b'\n').count() > self.lines {
            fail!("cannot read {}: it has more lines than the limit of {}", path.display(), self.lines);
        }
        Ok(bytes)
    }
}

/// A text file as it was read. A missing file is an empty one.
pub struct TextFile {
    pub path: PathBuf,
    /// Its lines end in `\n`, unless the file mixes that with `\r\n`.
    pub text: String,
    /// `None` if it is missing.
    pub stat: Option<Stat>,
    /// In a preview this can be true of a file that has no `stat` yet.
    pub exists: bool,
    /// In bytes, as it is stored.
    pub length: usize,
    layout: Layout,
}

/// New content for a text file.
pub struct Edit {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl TextFile {
    pub fn read(host: &Host, path: impl AsRef<Path>) -> Result<Self> {
        Self::read_as(host, path.as_ref(), None)
    }

    /// Without an encoding it is UTF-8, or UTF-16 if it starts with that mark.
    pub fn read_as(host: &Host, path: &Path, encoding: Option<Encoding>) -> Result<Self> {
        Self::read_within(host, path, encoding, Limit::USUAL)
    }

    pub fn read_within(host: &Host, path: &Path, encoding: Option<Encoding>, limit: Limit) -> Result<Self> {
        let stat = host.stat(path)?;
        match stat {
            None => Ok(Self { exists: false, ..Self::holding(path, stat, Vec::new(), encoding)? }),
            Some(found) if found.is_file() => Self::holding(path, stat, limit.read(host, path)?, encoding),
            Some(_) => fail!("{} is not a regular file", path.display()),
        }
    }

    /// The file as the running state would find it: in a preview, as the earlier states would have left it.
    pub fn foreseen(cx: &Context, path: impl AsRef<Path>, encoding: Option<Encoding>) -> Result<Self> {
        let (host, path) = (&*cx.host, path.as_ref());
        match cx.forecast().content(path) {
            None => Self::read_as(host, path, encoding),
            Some(Foreseen::Nothing) => Ok(Self { exists: false, ..Self::holding(path, None, Vec::new(), encoding)? }),
            Some(Foreseen::Bytes(bytes)) => Self::holding(path, host.stat(path)?, bytes.to_vec(), encoding),
            Some(Foreseen::CopyOf(source)) => {
                Self::holding(path, host.stat(path)?, Limit::USUAL.read(host, source.as_ref())?, encoding)
            }
        }
    }

    fn holding(path: &Path, stat: Option<Stat>, bytes: Vec<u8>, encoding: Option<Encoding>) -> Result<Self> {
        let length = bytes.len();
        let Some((text, layout)) = Layout::decode(bytes, encoding) else {
            fail!("Cannot perform string replacements on a binary file: {}", path.display())
        };
        Ok(Self { path: path.to_owned(), text, stat, exists: true, length, layout })
    }

    /// For an edit that is about the line endings themselves.
    pub fn showing_line_endings(self) -> Self {
        let (text, layout) = self.layout.with_line_endings(&self.text);
        Self { text: text.into_owned(), layout, ..self }
    }

    /// `None` if the file says this already.
    pub fn edit(&self, text: &str) -> Result<Option<Edit>> {
        if text == self.text || self.layout.as_read(text) == self.text {
            return Ok(None);
        } else if diff::is_binary(text.as_bytes()) {
            fail!("A NUL character would make {} a binary file", self.path.display());
        }
        Ok(Some(Edit { path: self.path.clone(), bytes: self.layout.encode(text)? }))
    }

    /// From what the file says to `text`.
    pub fn diff(&self, text: &str) -> String {
        zester_host::files::unified_diff(&self.layout.shown(&self.text), &self.layout.shown(text))
    }
}

impl Edit {
    /// What a preview of it adds to the forecast.
    pub fn effect(&self) -> Effect {
        Effect::Content(self.path.clone(), Foreseen::Bytes(self.bytes.clone().into()))
    }

    /// What `attributes` does not give stays as it is.
    pub fn write(&self, host: Writer, attributes: Attributes) -> Result<()> {
        Ok(host.write(&self.path, Content::Bytes(&self.bytes), attributes)?)
    }
}

/// The change of a state that makes one edit, with its report.
pub struct Rewrite(Edit, Report);

impl Rewrite {
    /// Without an edit the state holds, and says what `done` says.
    pub fn proposed(edit: Option<Edit>, preview: impl Into<String>, done: Report) -> Check<Self> {
        let Some(edit) = edit else { return Check::holds(done.comment) };
        let (changes, effect) = (done.changes.clone(), edit.effect());
        Check::differs(Self(edit, done), preview, changes).foreseeing([effect])
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn perform(self, host: Writer) -> Result<Report> {
        self.0.write(host, Attributes::default()).map(|()| self.1)
    }
}

/// Refuses text that would not stay within one line of a file. `what` names it, since the text may be secret.
pub fn require_one_line(what: impl std::fmt::Display, text: &str) -> Result<()> {
    if text.contains(['\n', '\r', '\0']) {
        fail!("{what} cannot hold a line break or a NUL character");
    }
    Ok(())
}

/// Ends the last line, if there is one and it is open.
pub fn close_last_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}

/// The lines without their endings, which may be `\n`, `\r\n` or `\r`.
pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
}
