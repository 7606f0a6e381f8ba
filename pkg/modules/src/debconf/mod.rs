//! The answers that Debian packages read in place of asking.

mod database;
mod set;
mod set_file;

use database::Selection;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<set::Set>("debconf.set"), state::<set_file::SetFile>("debconf.set_file")],
    functions: &[GET_SELECTIONS, SET, SHOW],
    undo: &[zester_host::undo::kind::<database::Answered>()],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

const HIDDEN: &str = "(password hidden)";

fn shown<'a>(kind: &str, value: &'a str) -> &'a str {
    if kind == "password" { HIDDEN } else { value }
}

fn changes(selections: &[Selection]) -> Dict {
    selections.iter().map(|Selection { question, kind, value, .. }| (question, shown(kind, value))).collect()
}

fn check(cx: &Context, mut selections: Vec<Selection>) -> Result<Check<Vec<Selection>>> {
    let questions = database::questions(&cx.host)?;
    selections.retain(|selection @ Selection { question, kind, value, .. }| {
        let differs = !selection.holds_in(&questions);
        cx.note(question, differs, || {
            let observed = questions.get(question).map(|now| shown(kind, shown(&now.kind, &now.value)));
            (observed.into(), shown(kind, value).into())
        });
        differs
    });
    if selections.is_empty() {
        return Ok(Check::holds("All specified answers are already set"));
    }
    let changes = changes(&selections);
    Ok(Check::differs(selections, "Debconf selections would have been set.", changes))
}

fn apply(selections: &[Selection], host: Writer) -> Result<Report> {
    for (done, selection) in selections.iter().enumerate() {
        database::set(host, selection)
            .map_err(|error| Error::from(error).with_changes(changes(&selections[..done])))?;
    }
    Ok(Report::new("Debconf selections were set.", changes(selections)))
}

/// Each package's answers, as `[question, type, value]`. Passwords are hidden.
#[function("debconf.get_selections")]
fn get_selections(
    cx: &Context,
    /// List empty answers too.
    #[param(default = true)]
    fetchempty: bool,
) -> Result<Dict> {
    let mut packages = std::collections::BTreeMap::<String, Vec<Value>>::new();
    for (name, question) in database::questions(&cx.host)?.iter().filter(|(_, it)| fetchempty || !it.value.is_empty()) {
        for owner in &question.owners {
            let answer = vec![name.as_str(), &question.kind, shown(&question.kind, &question.value)];
            packages.entry(owner.clone()).or_default().push(answer.into());
        }
    }
    Ok(packages.into_iter().collect())
}

/// One package's answers, as `[question, type, value]`, or `None`.
#[function("debconf.show")]
fn show(
    cx: &Context,
    /// The package.
    name: String,
) -> Result<Option<Value>> {
    Ok(get_selections(cx, true)?.get(&name))
}

/// Sets one answer.
#[function("debconf.set")]
fn set(
    cx: &Scope,
    /// The package that asks.
    package: String,
    /// The question.
    question: String,
    /// Its type, such as `string`, `boolean` or `password`.
    r#type: String,
    /// The answer.
    value: String,
    /// Further words of the value.
    #[param(variadic)]
    extra: Vec<String>,
) -> Result<bool> {
    let value = [vec![value], extra].concat().join(" ").trim().to_owned();
    let value = if r#type == "boolean" { value.to_lowercase() } else { value };
    database::set(cx.writer()?, &Selection { package, question, kind: r#type, value })?;
    Ok(true)
}
