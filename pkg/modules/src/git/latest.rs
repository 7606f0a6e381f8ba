use std::collections::BTreeSet;

use zester_state::Mode;
use zester_state::prelude::*;

use super::remote::{Ref, Remote};
use super::tool::{Git, without_credentials};

/// Keeps a checkout at a branch, a tag or a commit of a repository.
#[derive(Params)]
#[params(
    lenient,
    unsupported = "password bare mirror refspec_branch refspec_tag output_encoding",
    no_effect = "sync_tags"
)]
pub struct Latest {
    #[param(flatten)]
    remote: Remote,
    /// The remote branch, tag or commit.
    #[param(default = "HEAD")]
    rev: Ref,
    /// The local branch to be on.
    branch: Option<Ref>,
    /// The remote's name.
    #[param(name = "remote", default = "origin")]
    remote_name: Ref,
    /// With `false`, `rev: HEAD` only clones and never updates.
    #[param(default = true)]
    update_head: bool,
    /// Discard local edits that keep the branch from being checked out.
    #[param(default)]
    force_checkout: bool,
    /// Replace a target that is not a repository.
    #[param(default)]
    force_clone: bool,
    /// Fetch tags and branches that were rewritten.
    #[param(default)]
    force_fetch: bool,
    /// Discard local edits and commits. With `remote-changes`, only when the remote has moved.
    #[param(default = "false")]
    force_reset: Reset,
    /// Check out submodules too.
    #[param(default)]
    submodules: bool,
    /// Fetch all tags.
    #[param(default = true)]
    fetch_tags: bool,
    /// Clone this many commits.
    depth: Option<u32>,
}

#[derive(PartialEq)]
enum Reset {
    Never,
    Always,
    WhenRemoteMoved,
}

impl FromArg for Reset {
    fn expected() -> String {
        "true, false or remote-changes".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        if *value == "remote-changes" {
            return Some(Self::WhenRemoteMoved);
        }
        bool::from_arg(value).map(|always| if always { Self::Always } else { Self::Never })
    }
}

/// What `rev` names on the remote.
#[derive(Default)]
struct Wanted {
    /// Abbreviated only if `rev` is, and empty if the remote has no commit yet.
    commit: String,
    branch: Option<String>,
    /// All that the remote has.
    tags: BTreeSet<String>,
}

struct Local {
    commit: Option<String>,
    branch: Option<String>,
    url: Option<String>,
    is_edited: bool,
    tags: BTreeSet<String>,
}

pub struct Change {
    wanted: Wanted,
    /// `None` for a clone.
    local: Option<Local>,
}

impl Local {
    fn is_at(&self, wanted: &Wanted) -> bool {
        self.commit.as_deref().unwrap_or_default().starts_with(&wanted.commit)
    }
}

impl Latest {
    fn wanted(&self, git: &Git) -> Result<Wanted> {
        let listing = git.ask(&["ls-remote", "--symref", "--", &self.remote.name]);
        let listing = listing.map_err(|error| error.context("Failed to check remote refs"))?;
        let refs = || listing.lines().filter_map(|line| line.split_once('\t'));
        let commit_of =
            |name: &str| refs().find(|(id, it)| *it == name && !id.starts_with("ref:")).map(|(id, _)| id.to_owned());
        let Ref(rev) = &self.rev;
        let default = refs().find_map(|(id, _)| id.strip_prefix("ref: refs/heads/")).filter(|_| rev == "HEAD");
        if rev == "HEAD" && refs().all(|(id, _)| id.starts_with("ref:")) {
            return Ok(Wanted::default());
        }
        let tags = refs().filter_map(|(_, name)| name.strip_prefix("refs/tags/")).filter(|tag| !tag.ends_with("^{}"));
        let tags = tags.map(str::to_owned).collect();
        let branch = default.unwrap_or(rev);
        if let Some(commit) = commit_of(&format!("refs/heads/{branch}")) {
            return Ok(Wanted { commit, branch: Some(branch.to_owned()), tags });
        }
        let is_id = rev.len() >= 4 && rev.chars().all(|c| c.is_ascii_hexdigit());
        let named = [format!("refs/tags/{rev}^{{}}"), format!("refs/tags/{rev}"), rev.clone()];
        match named.iter().find_map(|name| commit_of(name)).or_else(|| is_id.then(|| rev.to_lowercase())) {
            Some(commit) => Ok(Wanted { commit, branch: None, tags }),
            None => fail!("No revision matching '{rev}' exists in the remote repository"),
        }
    }

    fn local(&self, git: &Git) -> Result<Local> {
        Ok(Local {
            commit: git.query(&["rev-parse", "--quiet", "--verify", "HEAD"])?,
            branch: git.query(&["symbolic-ref", "--quiet", "--short", "HEAD"])?,
            url: git.query(&["config", "--get", &format!("remote.{}.url", self.remote_name.0)])?,
            is_edited: !git.ask(&["status", "--porcelain", "--untracked-files=no", "--ignore-submodules"])?.is_empty(),
            tags: git
                .ask(&["for-each-ref", "--format=%(refname:strip=2)", "refs/tags"])?
                .lines()
                .map(str::to_owned)
                .collect(),
        })
    }

    fn changes(&self, Change { wanted, local }: &Change) -> Dict {
        let revision = |old: Option<&String>| dict! { "old" => old, "new" => &wanted.commit };
        let Some(local) = local else {
            return dict! { "new" => format!("{} => {}", self.remote.shown(), self.remote.target.display()), "revision" => revision(None) };
        };
        let changes = Dict::new();
        if local.url.as_ref() != Some(&self.remote.name) {
            let url = dict! { "old" => local.url.as_deref().map(without_credentials), "new" => self.remote.shown() };
            changes.insert(format!("remotes/{}", self.remote_name.0), url);
        }
        if let Some(Ref(branch)) = self
            .branch
            .as_ref()
            .filter(|Ref(branch)| local.branch.as_ref() != Some(branch) && !wanted.commit.is_empty())
        {
            changes.insert("local branch", dict! { "old" => local.branch.as_ref(), "new" => branch });
        }
        if !local.is_at(wanted) {
            changes.insert("revision", revision(local.commit.as_ref()));
        }
        // A shallow clone lacks tags on purpose. As in Salt, an edited checkout is left alone until it has to move.
        let is_left_alone = local.is_edited && local.is_at(wanted) && !self.may_reset(local, wanted);
        if self.fetch_tags && self.depth.is_none() && !is_left_alone && !wanted.tags.is_subset(&local.tags) {
            changes.insert("new_tags", wanted.tags.difference(&local.tags).collect::<Value>());
        }
        if local.is_edited && !wanted.commit.is_empty() && self.may_reset(local, wanted) {
            changes.insert("forced update", true);
        }
        changes
    }

    fn may_reset(&self, local: &Local, wanted: &Wanted) -> bool {
        self.force_reset == Reset::Always || (self.force_reset == Reset::WhenRemoteMoved && !local.is_at(wanted))
    }

    fn clone_fresh(&self, host: Writer, git: &Git, wanted: &Wanted) -> zester_host::Result<()> {
        let depth = self.depth.map(|depth| format!("--depth={depth}"));
        let mut options: Vec<_> = ["--origin", &self.remote_name.0].into_iter().chain(depth.as_deref()).collect();
        if depth.is_some() && !wanted.commit.is_empty() && self.rev.0.to_lowercase() != wanted.commit {
            options.extend(["--branch", wanted.branch.as_ref().unwrap_or(&self.rev.0)]);
        }
        self.remote.clone_with(host, git, &options)?;
        let git = git.inside(&self.remote.target);
        match &self.branch {
            _ if wanted.commit.is_empty() => Ok(()),
            Some(Ref(branch)) => git.run(host, &["checkout", "-B", branch, &wanted.commit]),
            None => git.run(host, &["reset", "--hard", &wanted.commit]),
        }
    }

    /// The local branch follows the remote one, and none if `rev` is a tag or a commit.
    fn track(&self, host: Writer, git: &Git, wanted: &Wanted) -> zester_host::Result<()> {
        let Ok(Some(own)) = git.query(&["symbolic-ref", "--quiet", "--short", "HEAD"]) else { return Ok(()) };
        let merge = format!("branch.{own}.merge");
        if let Some(upstream) = &wanted.branch {
            git.run(host, &["config", &format!("branch.{own}.remote"), &self.remote_name.0])?;
            git.run(host, &["config", &merge, &format!("refs/heads/{upstream}")])
        } else if self.rev.0 != "HEAD" && git.run(host, &["config", "--get", &merge]).is_ok() {
            git.run(host, &["branch", "--unset-upstream"])
        } else {
            Ok(())
        }
    }

    fn update(&self, host: Writer, git: &Git, local: &Local, wanted: &Wanted) -> zester_host::Result<()> {
        let remote = self.remote_name.0.as_str();
        if local.url.as_ref() != Some(&self.remote.name) {
            git.run(
                host,
                &["remote", if local.url.is_some() { "set-url" } else { "add" }, "--", remote, &self.remote.name],
            )?;
        }
        let flags = [(self.force_fetch, "--force"), (self.fetch_tags, "--tags")];
        let flags = flags.into_iter().filter_map(|(is_on, flag)| is_on.then_some(flag));
        let branch =
            wanted.branch.as_ref().map(|branch| format!("+refs/heads/{branch}:refs/remotes/{remote}/{branch}"));
        git.run(
            host,
            &["fetch"].into_iter().chain(flags).chain([remote]).chain(branch.as_deref()).collect::<Vec<_>>(),
        )?;
        if wanted.commit.is_empty() {
            return Ok(());
        }
        let resets = self.may_reset(local, wanted);
        if let Some(Ref(branch)) = self.branch.as_ref().filter(|Ref(branch)| local.branch.as_ref() != Some(branch)) {
            let force = if self.force_checkout || resets { "--force" } else { "--quiet" };
            match git.run(host, &["show-ref", "--verify", &format!("refs/heads/{branch}")]) {
                Ok(()) => git.run(host, &["checkout", force, branch, "--"])?,
                Err(_) => git.run(host, &["checkout", force, "-b", branch, &wanted.commit])?,
            }
        }
        if resets {
            return git.run(host, &["reset", "--hard", &wanted.commit]);
        }
        if local.commit.is_some() && git.run(host, &["merge-base", "--is-ancestor", "HEAD", &wanted.commit]).is_err() {
            git.run(host, &["cat-file", "-e", &wanted.commit])?;
            let why = "this is not a fast-forward merge. Set 'force_reset' to True to force this update.";
            return Err(zester_host::Error::Refused(format!(
                "Repository would be updated to {}, but {why}",
                wanted.commit
            )));
        }
        git.run(host, &["merge", "--ff-only", &wanted.commit])
    }
}

impl State for Latest {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (git, target) = (self.remote.git(cx)?, self.remote.target.display());
        let is_cloned = self.remote.is_cloned(cx)?;
        if !is_cloned && !self.force_clone && self.remote.target_is_occupied(cx)? {
            fail!(
                "Target '{target}' exists, is non-empty and is not a git repository. Set the 'force_clone' option to True to remove this directory's contents and proceed with cloning the remote repository"
            );
        }
        // In a preview, an earlier state may have yet to make the account.
        let can_ask = cx.mode() == Mode::Apply || self.remote.has_account(cx)?;
        let mut wanted = if can_ask { self.wanted(&git)? } else { Wanted::default() };
        let local = is_cloned.then(|| self.local(&git.inside(&self.remote.target))).transpose()?;
        let commit = local.as_ref().and_then(|local| local.commit.clone());
        if let Some(commit) = commit.clone().filter(|_| self.rev.0 == "HEAD" && !self.update_head) {
            wanted = Wanted { commit, ..Wanted::default() };
        }
        let is_behind = !local.as_ref().is_some_and(|local| local.is_at(&wanted));
        cx.note("revision", is_behind, || (commit.into(), wanted.commit.as_str().into()));
        let is_edited = local.as_ref().is_some_and(|local| local.is_edited);
        if is_edited && is_behind && self.force_reset == Reset::Never {
            fail!(
                "Repository would be updated, but there are uncommitted changes. Set 'force_reset' to True to force this update and discard these changes."
            );
        }
        let change = Change { wanted, local };
        Ok(match self.changes(&change) {
            changes if !changes.is_empty() => Check::differs(
                change,
                format!("Repository {} would be brought to {target}", self.remote.shown()),
                changes,
            )
            .foreseeing([Effect::Tree(self.remote.target.clone())]),
            _ if is_edited => Check::holds(format!("Repository {target} is up-to-date, but with uncommitted changes")),
            _ => Check::holds(format!("Repository {target} is up-to-date")),
        })
    }

    fn apply(&self, change: Change, cx: &Context, host: Writer) -> Result<Report> {
        let (git, target, wanted) = (self.remote.git(cx)?, &self.remote.target, &change.wanted);
        let changes = self.changes(&change);
        if change.local.is_none() && self.remote.target_is_occupied(cx)? {
            host.remove(target)?;
            changes.insert("forced clone", true);
        }
        self.remote.changing(host, || {
            let inside = git.inside(target);
            match &change.local {
                Some(local) => self.update(host, &inside, local, wanted)?,
                None => self.clone_fresh(host, &git, wanted)?,
            }
            self.track(host, &inside, wanted)?;
            if self.submodules { inside.run(host, &["submodule", "update", "--init", "--recursive"]) } else { Ok(()) }
        })?;
        let comment = match change.local {
            Some(_) if changes.len() == 1 && changes.contains("new_tags") => {
                format!("{} was fetched", self.remote.shown())
            }
            Some(_) => format!("Repository was updated to {}", wanted.commit),
            None => format!("{} cloned to {}", self.remote.shown(), target.display()),
        };
        Ok(Report::new(comment, changes))
    }
}
