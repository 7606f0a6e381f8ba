//! The environment of the job, which its commands, downloads and Python get.

use zester_host::process::environment::{self, Changes};
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<Setenv>("environ.setenv")],
    functions: &[GET, HAS_VALUE, ITEM, ITEMS, SETENV, SETVAL],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// A variable of the minion's environment.
#[function("environ.get")]
fn get(_: &Context, key: String, #[param(default = "")] default: Value) -> Result<Value> {
    Ok(environment::variable(&key).map_or(default, Into::into))
}

/// Whether the minion's environment has a variable, with this value if one is given.
#[function("environ.has_value")]
fn has_value(_: &Context, key: String, value: Option<String>) -> Result<bool> {
    Ok(environment::variable(&key).is_some_and(|found| value.is_none_or(|value| value == found)))
}

/// Some variables of the minion's environment.
#[function("environ.item")]
fn item(cx: &Context, keys: Vec<String>, #[param(default = "")] default: Value) -> Result<Dict> {
    keys.into_iter().map(|key| Ok((key.clone(), get(cx, key, default.clone())?))).collect()
}

/// The minion's environment.
#[function("environ.items")]
fn items(_: &Context) -> Result<Dict> {
    Ok(environment::variables().into_iter().collect())
}

#[derive(Params)]
#[params(no_effect = "permanent")]
struct Manner {
    /// A value of `false` unsets its variable. Otherwise it empties it.
    #[param(default)]
    false_unsets: bool,
    /// Treat every variable that is not given as if its value were `false`.
    #[param(default)]
    clear_all: bool,
    /// Also for the later jobs of the running minion, until it restarts.
    #[param(default)]
    update_minion: bool,
}

impl Manner {
    fn changes(&self, given: &Dict) -> Result<Changes> {
        let cleared = || (!self.false_unsets).then(String::new);
        let others = environment::variables().into_keys().filter(|_| self.clear_all);
        let mut changes: Changes = others.map(|name| (name, cleared())).collect();
        for (name, value) in given.iter() {
            let Some(name) = name.as_str().filter(|name| !name.is_empty() && !name.contains(['=', '\0'])) else {
                fail!("The name of a variable is text, without '=' or a NUL character");
            };
            let value = match (value.as_bool(), String::from_arg(&value)) {
                (Some(false), _) => cleared(),
                (None, Some(text)) if text.contains('\0') => fail!("The value of {name} has a NUL character"),
                (None, Some(text)) => Some(text),
                _ => fail!("Environ value must be string, dict or False"),
            };
            changes.insert(name.to_owned(), value);
        }
        Ok(changes)
    }

    fn make(&self, cx: &Context, host: Writer, changes: Changes) -> Result<Dict> {
        let state_dir = &cx.settings.state_dir;
        if self.update_minion && host.lstat(zester_jobs::refresh::socket_path(state_dir))?.is_some() {
            host.hand_down_variables(&zester_jobs::environment_path(state_dir), &changes)?;
        }
        host.set_variables(&changes);
        Ok(changes.into_iter().collect())
    }
}

/// Sets variables for the rest of the job, and gives their new values.
#[function("environ.setenv")]
fn setenv(cx: &Scope, environ: Dict, #[param(flatten)] manner: Manner) -> Result<Dict> {
    manner.make(cx, cx.writer()?, manner.changes(&environ)?)
}

/// Sets one variable for the rest of the job, and gives its new value.
#[function("environ.setval", no_effect = "permanent")]
fn setval(cx: &Scope, key: String, val: Value, #[param(default)] false_unsets: bool) -> Result<Option<Value>> {
    let manner = Manner { false_unsets, clear_all: false, update_minion: false };
    Ok(setenv(cx, dict! { &key => val }, manner)?.get(&key))
}

/// Sets variables for the rest of the job.
#[derive(Params)]
pub struct Setenv {
    /// The variable, unless `value` is a mapping.
    name: String,
    /// Its value, `false`, or a mapping of variables to such values.
    value: Value,
    #[param(flatten)]
    manner: Manner,
}

impl State for Setenv {
    type Change = Changes;

    fn check(&self, cx: &Context) -> Result<Check<Changes>> {
        let given = self.value.as_dict().cloned().unwrap_or_else(|| dict! { &self.name => &self.value });
        let (changes, due) = (self.manner.changes(&given)?, Dict::new());
        for (name, wanted) in &changes {
            // As in Salt, an empty text is what a variable that is not set has already.
            let is_blank = given.get(name).is_some_and(|value| value == "");
            let differs = environment::variable(name).or_else(|| is_blank.then(String::new)) != *wanted;
            cx.note(name, differs, || (if differs { "differs" } else { "as declared" }.into(), "as declared".into()));
            due.extend(differs.then(|| (name.into(), wanted.clone().into())));
        }
        Ok(if due.is_empty() {
            Check::holds("Environ values were already set with the correct values")
        } else {
            Check::differs(changes, "Environ values will be changed", due)
        })
    }

    fn apply(&self, changes: Changes, cx: &Context, host: Writer) -> Result<Report> {
        Ok(Report::new("Environ values were set", self.manner.make(cx, host, changes)?))
    }
}
