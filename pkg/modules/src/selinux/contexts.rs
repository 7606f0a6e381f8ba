//! The policy's rules on which context each path is to have.

use zester_host::process::Command;
use zester_state::prelude::*;

use super::labels::Label;
use super::store::{self, Step};

choices!(
    pub enum FileType {
        All = "a",
        Regular = "f",
        Directory = "d",
        Character = "c",
        Block = "b",
        Socket = "s",
        Link = "l",
        Pipe = "p",
    }
);

impl FileType {
    fn described(self) -> &'static str {
        let all = [
            "all files",
            "regular file",
            "directory",
            "character device",
            "block device",
            "socket",
            "symbolic link",
            "named pipe",
        ];
        all[self as usize]
    }
}

#[derive(Params)]
pub struct Rule {
    /// The paths, as a regular expression such as `/srv/www(/.*)?`.
    pub name: String,
    /// The kind of file that it is for. The default is `a`, for all.
    pub filetype: Option<FileType>,
    /// The context's type.
    pub sel_type: Option<String>,
    /// Its user.
    pub sel_user: Option<String>,
    /// Its MLS range.
    pub sel_level: Option<String>,
}

/// A rule of the policy: the kind of file in words, and the context unless the files are to keep theirs.
type Found = (String, Option<Label>);

impl Rule {
    /// `filetype` is in words. Without one, a rule for any kind of file will do.
    fn found(&self, cx: &Context, filetype: Option<&str>, only_local: bool) -> Result<Option<Found>> {
        let arguments = ["fcontext", "--list", "--noheading", "--locallist"];
        let listing = store::listing(cx, "semanage", &arguments[..if only_local { 4 } else { 3 }])?;
        let parse = |line: &str| {
            let (kind, context) = line.strip_prefix(&self.name)?.strip_prefix(' ')?.trim().rsplit_once(' ')?;
            let is_ours = kind != "=" && filetype.is_none_or(|wanted| wanted == kind.trim());
            is_ours.then(|| (kind.trim().to_owned(), Label::parse(context)))
        };
        Ok(listing.lines().rev().find_map(parse))
    }

    fn kind(&self) -> &'static str {
        self.filetype.unwrap_or(FileType::All).described()
    }

    fn fits(&self, (_, label): &Found) -> bool {
        let Label { user, kind, range, .. } = label.clone().unwrap_or_default();
        let kind = if label.is_some() { kind } else { "<<none>>".into() };
        [(&self.sel_user, user), (&self.sel_type, kind), (&self.sel_level, range)]
            .iter()
            .all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == found))
    }

    fn describe(&self, (kind, label): Found) -> Dict {
        let described = dict! { "filespec" => &self.name, "filetype" => kind };
        described.extend(label.iter().flat_map(|label| label.described().iter()));
        described
    }

    fn command(&self, verb: &str) -> Command {
        let parts = [("type", &self.sel_type), ("seuser", &self.sel_user), ("range", &self.sel_level)];
        let parts = parts.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?)));
        Command::new("semanage")
            .args(["fcontext", &format!("--{verb}"), &format!("--ftype={}", self.filetype.unwrap_or(FileType::All))])
            .args(parts.filter(|_| verb != "delete"))
            .args(["--", &self.name])
    }

    /// Adds the rule, or changes the one that the policy has.
    pub fn setting(&self, cx: &Context) -> Result<Command> {
        Ok(self.command(if self.found(cx, Some(self.kind()), false)?.is_some() { "modify" } else { "add" }))
    }

    fn about(&self, state: &str) -> String {
        let (name, files, kind) = (&self.name, self.kind(), self.sel_type.as_deref().unwrap_or("None"));
        format!("SELinux policy for \"{name}\" {state} with specified filetype \"{files}\" and sel_type \"{kind}\".")
    }
}

/// Keeps a rule on the context of paths. `selinux.fcontext_policy_applied` relabels the files.
#[derive(Params)]
pub struct Present {
    #[param(flatten)]
    rule: Rule,
}

impl State for Present {
    type Change = Step;

    fn check(&self, cx: &Context) -> Result<Check<Step>> {
        let rule @ Rule { name, sel_type: Some(kind), .. } = &self.rule else { fail!("Missing parameter sel_type") };
        let found = rule.found(cx, Some(rule.kind()), false)?;
        if !cx.differs("as declared", found.as_ref().is_some_and(|found| rule.fits(found)), true) {
            return Ok(Check::holds(rule.about("already present")));
        }
        let old: Dict = found.into_iter().map(|found| (name, rule.describe(found))).collect();
        let changes =
            dict! { "old" => old, "new" => dict! { name => dict! { "filetype" => rule.kind(), "sel_type" => kind } } };
        Step::proposed(rule.setting(cx)?, rule.about("is to be set"), rule.about("set"), changes)
    }

    fn apply(&self, step: Step, _: &Context, host: Writer) -> Result<Report> {
        step.perform(host)
    }
}

/// Removes a local rule on the context of paths, if it has the parts that are given.
#[derive(Params)]
pub struct Absent {
    #[param(flatten)]
    rule: Rule,
}

impl State for Absent {
    type Change = Step;

    fn check(&self, cx: &Context) -> Result<Check<Step>> {
        let rule = &self.rule;
        let found =
            |only_local| Ok::<_, Error>(rule.found(cx, Some(rule.kind()), only_local)?.filter(|it| rule.fits(it)));
        let local = found(true)?;
        cx.differs("present", local.is_some(), false);
        match local {
            Some(local) => {
                let changes = dict! { "old" => dict! { &rule.name => rule.describe(local) }, "new" => Dict::new() };
                Step::proposed(rule.command("delete"), rule.about("is to be removed"), rule.about("removed"), changes)
            }
            None if rule.sel_type.is_some() && found(false)?.is_some() => {
                fail!("The rule for {} is part of the distribution's policy, so it can only be changed", rule.name)
            }
            None => Ok(Check::holds(rule.about("already absent"))),
        }
    }

    fn apply(&self, step: Step, _: &Context, host: Writer) -> Result<Report> {
        step.perform(host)
    }
}

/// The words for the letter of a kind of file.
#[function("selinux.filetype_id_to_string")]
fn filetype_id_to_string(_: &Context, #[param(default = FileType::All)] filetype: FileType) -> Result<String> {
    Ok(filetype.described().into())
}

/// The policy's rule for these paths, if it has the parts that are given.
#[function("selinux.fcontext_get_policy")]
fn fcontext_get_policy(cx: &Context, #[param(flatten)] rule: Rule) -> Result<Option<Dict>> {
    let found = rule.found(cx, rule.filetype.map(FileType::described), false)?;
    Ok(found.filter(|found| rule.fits(found)).map(|found| rule.describe(found)))
}

/// Adds or changes a rule on the context of paths.
#[function("selinux.fcontext_add_policy")]
fn fcontext_add_policy(cx: &Scope, #[param(flatten)] rule: Rule) -> Result<Dict> {
    Ok(store::reported(&store::change(cx.writer()?, &rule.setting(cx)?)?))
}

/// Removes a local rule on the context of paths.
#[function("selinux.fcontext_delete_policy")]
fn fcontext_delete_policy(cx: &Scope, #[param(flatten)] rule: Rule) -> Result<Dict> {
    Ok(store::reported(&store::change(cx.writer()?, &rule.command("delete"))?))
}
