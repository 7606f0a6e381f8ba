//! The changes that both the functions and the states make.

use zester_config::Table;
use zester_kit::table::{Intent, Listing};
use zester_state::prelude::*;

use super::definition::Definition;

#[derive(Params)]
#[params(no_effect = "offline")]
pub struct Keeping {
    /// `False` makes the change last only until the minion restarts.
    #[param(default = true)]
    pub persist: bool,
}

pub struct Jobs(pub Listing);

impl Jobs {
    pub fn read(cx: &Context) -> Result<Self> {
        Listing::read(cx, Table::Schedule).map(Self)
    }

    /// As Salt shows it: enabled unless it says otherwise, and without what the scheduler notes in it.
    pub fn get(&self, name: &str) -> Option<Dict> {
        let Value::Dict(stored) = self.0.get(name).filter(|_| !zester_schedule::SHARED_KEYS.contains(&name))? else {
            return Some(Dict::new());
        };
        let is_note = |key: &str| key.starts_with('_') || matches!(key, "run" | "run_explicit" | "skip_explicit");
        let shown: Dict = stored.iter().filter(|(key, value)| !value.is_none() && !is_note(&key.to_text())).collect();
        shown.insert("enabled", shown.get("enabled").unwrap_or(true.into()));
        Some(shown)
    }

    pub fn existing(&self, name: &str) -> Result<Dict> {
        self.get(name).ok_or_else(|| Error::new(format_args!("Job {name} does not exist.")))
    }

    /// Adds or replaces the job. `None` if it is so already.
    pub fn define(&self, cx: &Context, name: &str, wanted: &Definition, keeping: &Keeping) -> Result<Option<Intent>> {
        let old = self.get(name);
        let new = wanted.entry(cx, name, old.as_ref())?;
        let (preview, done, change): (_, _, Value) = match old {
            Some(old) if old == new => return Ok(None),
            Some(old) => (
                format!("Job: {name} would be modified in schedule."),
                format!("Modified job: {name} in schedule."),
                dict! { "old" => old, "new" => new.clone() }.into(),
            ),
            None => (
                format!("Job: {name} would be added to schedule."),
                format!("Added job: {name} to schedule."),
                "added".into(),
            ),
        };
        let edit = self.0.edit(name, Some(new.into()), keeping.persist)?;
        Ok(Some(Intent { edit, preview, done, changes: dict! { name => change } }))
    }

    pub fn delete(&self, name: &str, keeping: &Keeping) -> Result<Intent> {
        self.existing(name)?;
        Ok(Intent {
            edit: self.0.edit(name, None, keeping.persist)?,
            preview: format!("Job: {name} would be deleted from schedule."),
            done: format!("Deleted Job {name} from schedule."),
            changes: dict! { name => "removed" },
        })
    }

    /// `None` if the job is so already.
    pub fn switch(&self, name: &str, enables: bool, keeping: &Keeping) -> Result<Option<Intent>> {
        if self.existing(name)?.get("enabled") == Some(enables.into()) {
            return Ok(None);
        }
        let (entry, word) = (self.0.get(name), if enables { "Enabled" } else { "Disabled" });
        entry.as_ref().and_then(Value::as_dict).map(|entry| entry.insert("enabled", enables));
        Ok(Some(Intent {
            edit: self.0.edit(name, entry, keeping.persist)?,
            preview: format!("Job: {name} would be {} in schedule.", word.to_lowercase()),
            done: format!("{word} Job {name} in schedule."),
            changes: dict! { name => word.to_lowercase() },
        }))
    }
}
