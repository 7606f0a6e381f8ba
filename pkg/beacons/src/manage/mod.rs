//! The `beacons.*` functions and the `beacon` states, with the changes that both make.

mod functions;
mod states;

use zester_config::{Table, beacon_options};
use zester_kit::table::{Intent, Listing};
use zester_state::prelude::*;

use crate::Definition;

pub const FAMILY: Family = Family {
    states: &[
        state::<states::Absent>("beacon.absent"),
        state::<states::Disabled>("beacon.disabled"),
        state::<states::Enabled>("beacon.enabled"),
        state::<states::Present>("beacon.present"),
    ],
    functions: &[
        functions::ADD,
        functions::DELETE,
        functions::DISABLE,
        functions::DISABLE_BEACON,
        functions::ENABLE,
        functions::ENABLE_BEACON,
        functions::LIST,
        functions::LIST_AVAILABLE,
        functions::MODIFY,
        functions::RESET,
        functions::SAVE,
    ],
    ..Family::EMPTY
};

struct Beacons(Listing);

/// Those of a tree's Python can be judged only with a scope, which a state's check lacks.
fn check_built_in(cx: &Context, name: &str, data: &Value) -> Result<()> {
    let definition = Definition::parse(cx, name, data)?;
    if let Some((_, make)) = crate::built_in(cx).find(|(module, _)| *module == definition.module) {
        make(&definition)?;
        definition.unread().for_each(|key| cx.warn(format!("The option `{key}` of the beacon {name} has no effect.")));
    }
    Ok(())
}

fn check_python(cx: &Scope, name: &str, data: &Value) -> Result<()> {
    crate::make(cx, &Definition::parse(cx, name, data)?).map(drop)
}

impl Beacons {
    fn read(cx: &Context) -> Result<Self> {
        Listing::read(cx, Table::Beacons).map(Self)
    }

    fn get(&self, name: &str) -> Option<Value> {
        self.0.get(name).filter(|_| name != "enabled")
    }

    /// Adds or replaces the beacon.
    fn define(&self, cx: &Context, name: &str, data: &Value, saves: bool) -> Result<Intent> {
        if name.is_empty() || name == "enabled" || name.starts_with("__") {
            fail!("A beacon needs a name that is not `enabled`, and does not begin with __.");
        }
        let (done, doing, change) = match self.get(name) {
            Some(old) => ("Modified", "modifying", dict! { "old" => old, "new" => data }.into()),
            None => ("Added", "adding", Value::from("added")),
        };
        let invalid = |error| Error::new(format_args!("Beacon {name} configuration invalid, not {doing}.\n{error}"));
        check_built_in(cx, name, data).map_err(invalid)?;
        Ok(Intent {
            edit: self.0.edit(name, Some(data.clone()), saves)?,
            preview: format!("Beacon: {name} would be {}.", done.to_lowercase()),
            done: format!("{done} beacon: {name}."),
            changes: dict! { name => change },
        })
    }

    fn delete(&self, name: &str, saves: bool) -> Result<Intent> {
        Ok(Intent {
            edit: self.0.edit(name, None, saves)?,
            preview: format!("Beacon: {name} would be deleted."),
            done: format!("Deleted beacon: {name}."),
            changes: dict! { name => "removed" },
        })
    }

    /// `None` if the beacon is so already.
    fn switch(&self, name: &str, enables: bool) -> Result<Option<Intent>> {
        let Some(data) = self.get(name) else { fail!("Beacon {name} is not currently configured.") };
        if beacon_options(&data).get("enabled").is_none_or(|enabled| enabled.is_true()) == enables {
            return Ok(None);
        }
        let items = data.to_vec().unwrap_or_else(|| vec![data]);
        items.iter().filter_map(Value::as_dict).for_each(|item| _ = item.remove("enabled"));
        let data = items.into_iter().filter(Value::is_true).chain([dict! { "enabled" => enables }.into()]).collect();
        let word = if enables { "Enabled" } else { "Disabled" };
        Ok(Some(Intent {
            edit: self.0.edit(name, Some(data), false)?,
            preview: format!("Beacon {name} would be {}.", word.to_lowercase()),
            done: format!("{word} beacon {name} on minion."),
            changes: dict! { name => word.to_lowercase() },
        }))
    }
}
