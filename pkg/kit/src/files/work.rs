//! What a file state has found to do.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use zester_host::files::{Attributes, Content, Links, Time};
use zester_host::process::Command;
use zester_state::Mode;
use zester_state::forecast::Foreseen;
use zester_state::prelude::*;

use super::{path, progress};
use crate::source::Fetched;

/// What a file is to hold.
pub enum Body {
    /// Shared with the forecast.
    Bytes(Rc<Vec<u8>>),
    Fetched(Fetched),
    /// Never shown, and zeroed when dropped.
    Secret(zeroize::Zeroizing<Vec<u8>>),
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl Body {
    pub fn content(&self) -> Content<'_> {
        match self {
            Self::Bytes(bytes) => Content::Bytes(bytes),
            Self::Secret(bytes) => Content::Bytes(bytes),
            Self::Fetched(fetched) => Content::File(fetched.path()),
        }
    }
}

/// A command that has to accept new content before it is written.
pub struct Vetting {
    pub command: String,
    pub folder: Option<PathBuf>,
    pub suffix: String,
}

pub enum Action {
    /// The directory and those above it, as far as they are missing.
    MakeDirectories(PathBuf, Attributes),
    Write {
        path: PathBuf,
        links: Links,
        body: Body,
        attributes: Attributes,
    },
    /// Adds in place what `whole` has after its first `kept` bytes, which the file holds.
    Append {
        path: PathBuf,
        whole: Rc<Vec<u8>>,
        kept: usize,
    },
    SetAttributes(PathBuf, Links, Attributes),
    SetTimes {
        path: PathBuf,
        accessed: Time,
        modified: Time,
    },
    Symlink {
        path: PathBuf,
        target: PathBuf,
        attributes: Attributes,
    },
    HardLink {
        path: PathBuf,
        original: PathBuf,
    },
    Copy {
        from: PathBuf,
        to: PathBuf,
        preserve: bool,
    },
    Rename {
        from: PathBuf,
        to: PathBuf,
    },
    Remove(PathBuf),
    /// A copy in the cache, which a revert leaves there.
    Backup {
        from: PathBuf,
        to: PathBuf,
    },
}

#[derive(Default)]
pub struct Work {
    pub actions: Vec<Action>,
    pub changes: Dict,
    /// Runs before any action, on the content of each write.
    pub vetting: Option<Vetting>,
    pub hide_diffs: bool,
    /// See [`Report::is_cosmetic`].
    pub is_cosmetic: bool,
    /// The state fails with this, after its actions.
    pub failure: Option<String>,
    /// Added to the preview's comment.
    caveat: String,
    comment: String,
}

impl Work {
    pub fn push(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub fn write(&mut self, path: &Path, bytes: Vec<u8>, attributes: Attributes) {
        self.push(Action::Write { path: path.to_owned(), links: Links::Follow, body: bytes.into(), attributes });
    }

    /// Sees that the directory of `path` exists: by making it if `made` gives its attributes, or else by failing
    /// with `error`. A preview only remarks on it, since states such as packages create directories unannounced.
    pub fn need_parent(
        &mut self,
        cx: &Context,
        path: &Path,
        made: Option<Attributes>,
        error: impl FnOnce(std::path::Display) -> String,
    ) -> Result<()> {
        let parent = path::parent(path);
        match made {
            _ if path::is_directory(cx, parent)? => {}
            Some(attributes) => self.actions.insert(0, Action::MakeDirectories(parent.to_owned(), attributes)),
            None if cx.mode() == Mode::Apply => return Err(Error::new(error(parent.display()))),
            None if cx.forecast().may_create(parent) => {}
            None => self.caveat = format!("\nThis fails unless {} exists by then.", parent.display()),
        }
        Ok(())
    }

    /// Takes in the work for one path of many, with its changes under that path.
    pub fn include(&mut self, path: &Path, other: Self) {
        self.actions.extend(other.actions);
        self.hide_diffs |= other.hide_diffs;
        if !other.changes.is_empty() {
            self.changes.insert(path, other.changes);
        }
    }

    /// `preview` and `done` are the comments under `test=True` and afterwards.
    pub fn proposed(self, preview: impl Into<String>, done: impl Into<String>) -> Check<Self> {
        let changes = self.changes.clone();
        self.previewed_as(preview, changes, done)
    }

    /// For the states whose changes Salt words differently in a preview.
    pub fn previewed_as(mut self, preview: impl Into<String>, changes: Dict, done: impl Into<String>) -> Check<Self> {
        self.comment = done.into();
        let preview = Report { is_cosmetic: self.is_cosmetic, ..Report::new(preview.into() + &self.caveat, changes) };
        let effects: Vec<_> = self.actions.iter().flat_map(Action::effects).collect();
        Check::Differs(self, preview).foreseeing(effects)
    }

    /// A preview of work that ends in a failure is that failure.
    pub fn foresee_failure(&self, cx: &Context) -> Result<()> {
        match &self.failure {
            Some(failure) if cx.mode() != Mode::Apply || self.actions.is_empty() => Err(Error::new(failure)),
            _ => Ok(()),
        }
    }

    pub fn perform(self, host: Writer) -> Result<Report> {
        if let Some(vetting) = &self.vetting {
            self.actions.iter().try_for_each(|action| vetting.run(action, host))?;
        }
        if self.hide_diffs {
            host.hide_diffs();
        }
        for (done, action) in self.actions.iter().enumerate() {
            // The last action leaves the guess to the runner, which knows the next states.
            if let Some(upcoming @ [_, _, ..]) = self.actions.get(done..).filter(|_| self.actions.len() > 2) {
                host.expect_new(upcoming.iter().map_while(Action::made).map(|path| (path.to_owned(), None)));
            }
            let at_stake = action.at_stake(&host);
            if let Err(error) = action.perform(host) {
                let changes = progress::changes(&host, self.actions.split_at(done), &self.changes, at_stake);
                let possibly_changed = !changes.is_empty() || action.may_have_begun(&host);
                return Err(Error { possibly_changed, ..Error::from(error).with_changes(changes) });
            }
        }
        match self.failure {
            Some(failure) => Err(Error::new(failure).with_changes(self.changes)),
            None => Ok(Report { is_cosmetic: self.is_cosmetic, ..Report::new(self.comment, self.changes) }),
        }
    }
}

impl Action {
    /// The path at which it may make an entry.
    fn made(&self) -> Option<&Path> {
        match self {
            Self::MakeDirectories(path, _) | Self::Write { path, .. } | Self::Symlink { path, .. } => Some(path),
            _ => None,
        }
    }

    fn effects(&self) -> Vec<Effect> {
        match self {
            Self::Write { path, body: Body::Bytes(bytes), .. } | Self::Append { path, whole: bytes, .. } => {
                vec![Effect::Content(path.clone(), Foreseen::Bytes(bytes.clone()))]
            }
            Self::Write { path, body: Body::Fetched(Fetched::Kept(source)), .. } => {
                vec![Effect::Content(path.clone(), Foreseen::CopyOf(source.clone()))]
            }
            Self::MakeDirectories(path, _) | Self::SetAttributes(path, ..) | Self::SetTimes { path, .. } => {
                vec![Effect::Entry(path.clone())]
            }
            Self::Write { path, .. }
            | Self::HardLink { path, .. }
            | Self::Symlink { path, .. }
            | Self::Copy { to: path, .. } => vec![Effect::Tree(path.clone())],
            Self::Rename { from, to } => vec![Effect::Removal(from.clone()), Effect::Tree(to.clone())],
            Self::Remove(path) => vec![Effect::Removal(path.clone())],
            Self::Backup { .. } => Vec::new(),
        }
    }

    fn perform(&self, host: Writer) -> zester_host::Result<()> {
        match self {
            Self::MakeDirectories(path, attributes) => host.make_directories(path, *attributes),
            Self::Write { path, links, body, attributes } => host.write_with(path, *links, body.content(), *attributes),
            Self::Append { path, whole, kept } => host.append(path, whole.get(*kept..).unwrap_or_default()),
            Self::SetAttributes(path, links, attributes) => host.set_attributes(path, *links, *attributes),
            Self::SetTimes { path, accessed, modified } => host.set_times(path, Some(*accessed), Some(*modified)),
            Self::Symlink { path, target, attributes } => host.symlink(path, target, *attributes),
            Self::HardLink { path, original } => host.hard_link(path, original),
            Self::Copy { from, to, preserve } => host.copy_tree(from, to, *preserve),
            Self::Rename { from, to } => host.rename(from, to),
            Self::Remove(path) => host.remove(path),
            Self::Backup { from, to } => host.unrecorded(|host| {
                host.make_parents(to, Attributes { mode: Some(0o700), ..Attributes::default() })?;
                host.copy_tree(from, to, true)
            }),
        }
    }
}

impl Vetting {
    fn run(&self, action: &Action, host: Writer) -> Result<()> {
        let Action::Write { body, attributes, .. } = action else { return Ok(()) };
        let staged = host.stage(body.content(), self.folder.as_deref(), &self.suffix)?;
        // Checkers such as visudo look at the owner and the mode too.
        let attributes = Attributes { mode: attributes.mode.map(|mode| mode & 0o777), ..*attributes };
        host.unrecorded(|host| host.set_attributes(staged.path(), Links::NoFollow, attributes))?;
        let script = format!("{} \"$1\"", self.command.trim_end());
        let output =
            host.ask(&Command::shell("/bin/sh", &script).arg("check_cmd").arg(staged.path()).only_reading())?;
        if output.succeeded() {
            return Ok(());
        }
        let lines = ["check_cmd execution failed".to_owned(), output.stdout.text(), output.stderr.text()];
        Err(Error::new(lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")))
    }
}
