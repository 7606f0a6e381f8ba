//! What the states share: the file, its owner and its mode, and the wording of a result.

use std::path::Path;

use zeroize::Zeroizing;
use zester_kit::files::access::{Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::regular::{Checking, Regular, Replacing};
use zester_kit::files::work::{Action, Body, Work};
use zester_state::forecast::Foreseen;
use zester_state::prelude::*;

use super::material::{self, Material, YET_TO_BE_MADE};

/// The arguments of `file.managed` that these states take too.
#[derive(Params)]
#[params(
    unsupported = "attrs selinux file_encoding",
    no_effect = "encoding_errors win_owner win_perms win_deny_perms win_inheritance win_perms_reset"
)]
pub struct Placement {
    #[param(flatten)]
    owners: Owners,
    /// The file's mode. That of `private_key_managed` is 0400 by default.
    mode: Option<Permissions>,
    /// Make missing directories above the file.
    #[param(default)]
    makedirs: bool,
    /// The mode of those directories. By default it follows from `mode`.
    dir_mode: Option<Permissions>,
    /// Create the file if it is missing.
    #[param(default = true)]
    create: bool,
    #[param(flatten)]
    replacing: Replacing,
    #[param(flatten)]
    pub checking: Checking,
}

/// How a file's content differs from what is declared.
#[derive(Default)]
pub struct Verdict {
    pub changes: Dict,
    /// The new content, if it is the old one in another encoding. Otherwise `apply` makes it.
    pub recoded: Option<Vec<u8>>,
}

impl Verdict {
    pub fn of(changes: Dict) -> Self {
        Self { changes, recoded: None }
    }

    /// `recode` is asked if nothing but the `outward` things differ.
    pub fn or_recoded(changes: Dict, outward: &[&str], recode: impl FnOnce() -> Result<Vec<u8>>) -> Result<Self> {
        let is_outward = !changes.is_empty() && changes.keys().all(|key| outward.iter().any(|word| key == *word));
        Ok(Self { recoded: is_outward.then(recode).transpose()?, changes })
    }

    /// For a preview in which one of the inputs is yet to be made.
    pub fn awaiting<'a>(cx: &Context, inputs: impl IntoIterator<Item = &'a Material>) -> Option<Self> {
        let awaited: Vec<_> = inputs.into_iter().filter_map(|input| input.awaited(cx)).collect();
        for path in awaited.iter().filter(|path| !cx.forecast().may_create(path)) {
            cx.warn(format!("This fails unless {} exists by then", path.display()));
        }
        (!awaited.is_empty()).then(|| Self::of(dict! { "awaiting" => awaited }))
    }
}

/// One kind of file.
pub struct Sort {
    pub noun: &'static str,
    pub mode: Option<Permissions>,
}

pub struct Change {
    work: Work,
    is_made_later: bool,
    done: Report,
}

fn failed_on(exists: bool) -> &'static str {
    if exists {
        "Could not update file, see file.managed output"
    } else {
        "Could not create file, see file.managed output"
    }
}

impl Placement {
    /// `None` if it is missing and is to stay so.
    pub fn look<'a>(&'a self, cx: &Context, path: &'a Path) -> Result<Option<Regular<'a>>> {
        let file = Regular::look(cx, path, &self.replacing)?;
        file.refuse_other_kinds(cx)?;
        Ok((self.create || file.found.is_some()).then_some(file))
    }

    pub fn not_created<C>(path: &Path) -> Check<C> {
        Check::holds(format!("File {} is not present and is not set for creation", path.display()))
    }

    pub fn plan(
        &self,
        cx: &Context,
        file: &Regular,
        body: Option<Body>,
        usual_mode: Option<Permissions>,
    ) -> Result<Option<Work>> {
        let access = self.owners.resolve(cx, self.mode.or(usual_mode))?;
        file.plan(cx, body, &access, self.makedirs.then_some(self.dir_mode))
    }

    /// `judge` gets the file's content. Where there is none it only looks for faults in the arguments.
    pub fn check(
        &self,
        cx: &Context,
        name: &str,
        Sort { noun, mode }: Sort,
        judge: impl FnOnce(Option<&[u8]>) -> Result<Verdict>,
    ) -> Result<Check<Change>> {
        let path = path::absolute(cx, name)?;
        let Some(file) = self.look(cx, &path)? else { return Ok(Self::not_created(&path)) };
        let is_removed = matches!(cx.forecast().content(&path), Some(Foreseen::Nothing));
        let exists = !is_removed && file.found.is_some_and(|found| !found.is_link());
        let Verdict { mut changes, recoded } =
            judge(exists.then(|| material::read_file(cx, &path)).transpose()?.as_ref().map(|it| it.as_slice()))?;
        if !exists {
            changes = dict! { "created" => name };
        }
        for (key, wanted) in changes.iter() {
            cx.note(&key.to_string(), true, || ("differs".into(), wanted));
        }
        let (is_written, is_made_later) = (!changes.is_empty(), !changes.is_empty() && recoded.is_none());
        let content = recoded.unwrap_or_else(|| YET_TO_BE_MADE.to_vec());
        let body = is_written.then(|| Body::Secret(content.clone().into()));
        let work = self.plan(cx, &file, body, mode).map_err(|error| error.context(failed_on(exists)))?;
        let Check::Differs(work, of_file) = file.conclude(work, &self.checking) else {
            return Ok(Check::holds(format!("The {noun} is in the correct state")));
        };
        let report = |result: Option<bool>, tense: &str| {
            let comment = match (is_written, exists) {
                (false, _) => format!("The {noun} is in the correct state, and its file's access {tense} been changed"),
                (true, true) => format!("The {noun} {tense} been recreated"),
                (true, false) => format!("The {noun} {tense} been created"),
            };
            let of_file = dict! { "name" => name, "result" => result, "changes" => work.changes.clone() };
            let changes = if is_written { changes.clone() } else { work.changes.clone() };
            // As in Salt, a new owner or mode alone restarts no service.
            Report { sub_state: Some(of_file), is_cosmetic: !is_written, ..Report::new(comment, changes) }
        };
        let (mut preview, done) = (report(None, "would have"), report(Some(true), "has"));
        preview.comment.extend(of_file.comment.split_once('\n').map(|(_, caveat)| format!("\n{caveat}")));
        preview.effects = of_file.effects;
        preview.effects.extend(is_written.then(|| Effect::Content(path.clone(), Foreseen::Bytes(content.into()))));
        Ok(Check::Differs(Change { work, is_made_later, done }, preview))
    }
}

impl Change {
    pub fn apply(mut self, host: Writer, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Report> {
        let mut bodies = self.work.actions.iter_mut().filter_map(|action| match action {
            Action::Write { body, .. } => Some(body),
            _ => None,
        });
        if let Some(body) = bodies.next().filter(|_| self.is_made_later) {
            *body = Body::Secret(Zeroizing::new(make()?));
        }
        self.work.perform(host).map(|_| self.done)
    }
}
