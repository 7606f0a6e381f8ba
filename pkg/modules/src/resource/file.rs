use std::path::{Path, PathBuf};

use zester_host::files::{Kind, unified_diff};
use zester_state::Mode;
use zester_state::prelude::*;

use super::safety::Entry;
use super::{Presence, parsed};
use crate::secrets::SecretRef;
use zester_kit::files::access::{Owners, Permissions};
use zester_kit::files::regular::Regular;
use zester_kit::files::work::{Action, Body, Work};
use zester_kit::source::Fetched;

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
            Some(Content::Text(text)) => Some(text.clone().into_bytes().into()),
            Some(Content::Secret(secret)) => Some(Body::Secret(secret.open_masked(cx)?)),
            None => self.source.clone().map(|path| Body::Fetched(Fetched::Kept(path))),
        })
    }

    /// The lines that go and those that come, if both sides are short texts.
    fn lines(&self, cx: &Context) -> Option<Dict> {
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
        let diff = unified_diff(&text_at(&self.entry.name)?, &new);
        let hunks = || diff.lines().skip_while(|line| !line.starts_with("@@"));
        let marked = |sign: char| hunks().filter_map(|line| line.strip_prefix(sign)).collect::<Value>();
        Some(dict! { "removed" => marked('-'), "added" => marked('+') })
    }
}

impl State for File {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        if self.source.as_ref().is_some_and(|source| !source.is_absolute() || self.content.is_some()) {
            return Err(Error::public("'source' must be an absolute path on this host, and excludes 'content'"));
        }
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
        let writes = work.iter().flat_map(|work| &work.actions).any(|action| matches!(action, Action::Write { .. }));
        if writes && found.is_some() && cx.mode() != Mode::Audit && cx.host.is_mount_point(&self.entry.name)? {
            fail!("{} is a mount point, so it cannot be replaced in one step", self.entry.name.display());
        }
        let lines = (writes && !is_sensitive && cx.mode() == Mode::Test).then(|| self.lines(cx)).flatten();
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
