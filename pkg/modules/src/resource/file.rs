use std::collections::HashSet;
use std::path::{Path, PathBuf};

use zester_host::files::Kind;
use zester_state::Mode;
use zester_state::prelude::*;

use super::safety::Entry;
use super::{Presence, parsed};
use crate::file::access::{Owners, Permissions};
use crate::file::regular::Regular;
use crate::file::work::{Action, Body, Work};
use crate::secrets::SecretRef;
use crate::source::Fetched;

const LARGEST_DIFFED: u64 = 256 << 10;

/// A recipe's `file` or `template`.
#[derive(Params)]
pub struct File {
    #[param(flatten)]
    entry: Entry,
    /// The exact content.
    content: Option<Content>,
    /// A file on this host with the content.
    source: Option<PathBuf>,
    #[param(flatten)]
    owners: Owners,
    /// The mode. A new file gets 0644, or 0600 if it is sensitive.
    mode: Option<Permissions>,
}

enum Content {
    Text(String),
    Secret(SecretRef),
}

impl FromArg for Content {
    fn expected() -> String {
        "a string or {secret: PATH}".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        value.as_str().map(|text| Self::Text(text.to_owned())).or_else(|| SecretRef::from_arg(value).map(Self::Secret))
    }
}

impl File {
    fn body(&self, cx: &Context, exists: bool) -> Result<Option<Body>> {
        Ok(match &self.content {
            // That the file is missing can be told without a key.
            _ if !exists && cx.mode() == Mode::Audit => None,
            Some(Content::Text(text)) => Some(Body::Bytes(text.clone().into())),
            Some(Content::Secret(secret)) => Some(Body::Secret(secret.open(cx)?)),
            None => self.source.clone().map(|path| Body::Fetched(Fetched::Kept(path))),
        })
    }

    /// The lines that go and those that come, if both sides are short texts.
    fn lines(&self, cx: &Context, work: &Work) -> Option<Dict> {
        work.actions.iter().find(|action| matches!(action, Action::Write { .. }))?;
        let text_at = |path: &Path| match cx.host.lstat(path).ok()? {
            Some(found) if found.size > LARGEST_DIFFED => None,
            Some(_) => String::from_utf8(cx.host.read(path).ok()?).ok(),
            None => Some(String::new()),
        };
        let new = match &self.content {
            Some(Content::Text(text)) if text.len() as u64 <= LARGEST_DIFFED => text.clone(),
            Some(_) => return None,
            None => text_at(self.source.as_ref()?)?,
        };
        let old = text_at(&self.entry.name)?;
        let only_in = |one: &str, other: &str| -> Value {
            let other: HashSet<_> = other.split_inclusive('\n').collect();
            one.split_inclusive('\n')
                .filter(|line| !other.contains(line))
                .map(|line| line.trim_end_matches('\n'))
                .collect()
        };
        Some(dict! { "removed" => only_in(&old, &new), "added" => only_in(&new, &old) })
    }
}

impl State for File {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let found = self.entry.look(cx, Kind::File)?;
        if self.entry.state == Presence::Absent {
            return Ok(self.entry.removal(cx, found));
        }
        let is_sensitive = cx.frame().is_some_and(|frame| frame.sensitive);
        let mut access = self.owners.resolve(cx, self.mode)?;
        if found.is_none() {
            access = access
                .with_mode(self.mode.or(Some(Permissions(if is_sensitive { 0o600 } else { 0o644 }))))
                .or_own(cx)?;
        }
        let replacing =
            parsed(&dict! { "follow_symlinks" => false, "backup" => "False", "show_changes" => !is_sensitive })?;
        let file = Regular::look(cx, &self.entry.name, &replacing)?;
        let work = file.plan(cx, self.body(cx, found.is_some())?, &access, None)?;
        let lines =
            work.as_ref().filter(|_| !is_sensitive && cx.mode() == Mode::Test).and_then(|work| self.lines(cx, work));
        let mut check = file.conclude(work, &parsed(&Dict::new())?);
        if let Check::Differs(_, preview) = &mut check {
            preview.details = lines;
        }
        Ok(check)
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }

    fn is_sensitive(args: &Dict) -> bool {
        args.get("content").is_some_and(|content| content.as_dict().is_some())
    }
}
