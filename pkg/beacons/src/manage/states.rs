use zester_config::{Table, beacon_options};
use zester_kit::table::Intent;
use zester_state::prelude::*;

use super::{Beacons, check_python};

/// Whether saving would change what the files of settings say of this beacon.
fn is_unsaved(cx: &Context, name: &str) -> Result<bool> {
    let entries = Table::Beacons.read(&cx.settings)?;
    Ok(entries.unsaved().any(|(changed, entry)| changed == name && entry != entries.saved.get(name)))
}

/// Keeps a beacon configured, with these options and no others.
#[derive(Params)]
pub struct Present {
    /// The beacon's kind, or with `beacon_module` any name.
    name: String,
    /// Also write it into `minion.d/beacons.conf`.
    #[param(default)]
    save: bool,
    /// The beacon's options.
    #[param(rest)]
    options: Dict,
}

impl Present {
    fn data(&self) -> Value {
        self.options.iter().map(|(key, value)| dict! { key => value.deep_copy() }).collect()
    }
}

impl State for Present {
    type Change = Intent;

    fn check(&self, cx: &Context) -> Result<Check<Intent>> {
        let (beacons, name) = (Beacons::read(cx)?, &self.name);
        let found = beacons.get(name);
        let differs = cx.differs("options", found.as_ref().map(beacon_options), Some(self.options.clone()));
        if !(differs || self.save && is_unsaved(cx, name)?) {
            return Ok(Check::holds(format!("Job {name} in correct state")));
        }
        let done =
            if found.is_some() { format!("Modifying {name} in beacons") } else { format!("Adding {name} to beacons") };
        let done = if self.save { format!("{done}\nBeacon {name} saved") } else { done };
        Ok(beacons.define(cx, name, &self.data(), self.save)?.into_check(done))
    }

    fn apply(&self, intent: Intent, cx: &Context, host: Writer) -> Result<Report> {
        check_python(&cx.acting(host), &self.name, &self.data())?;
        intent.apply(cx, host)
    }
}

/// Keeps a beacon from being configured.
#[derive(Params)]
#[params(lenient)]
pub struct Absent {
    /// The beacon's name.
    name: String,
    /// Also remove it from `minion.d/beacons.conf`.
    #[param(default)]
    save: bool,
}

impl State for Absent {
    type Change = Intent;

    fn check(&self, cx: &Context) -> Result<Check<Intent>> {
        let (beacons, name) = (Beacons::read(cx)?, &self.name);
        if !(cx.differs("present", beacons.get(name).is_some(), false) || self.save && is_unsaved(cx, name)?) {
            return Ok(Check::holds(format!("{name} not configured in beacons")));
        }
        Ok(beacons.delete(name, self.save)?.into_check(format!("Removed {name} from beacons")))
    }

    fn apply(&self, intent: Intent, cx: &Context, host: Writer) -> Result<Report> {
        intent.apply(cx, host)
    }
}

macro_rules! switches {
    ($(#[doc = $doc:literal] $state:ident: $enables:literal, $done:literal,)+) => {$(
        #[doc = $doc]
        #[derive(Params)]
        #[params(lenient)]
        pub struct $state {
            /// The beacon's name.
            name: String,
        }

        impl State for $state {
            type Change = Intent;

            fn check(&self, cx: &Context) -> Result<Check<Intent>> {
                let (beacons, name) = (Beacons::read(cx)?, &self.name);
                if beacons.get(name).is_none() {
                    return Ok(Check::holds(format!("{name} not a configured beacon")));
                }
                let intent = beacons.switch(name, $enables)?;
                cx.differs("enabled", intent.is_none() == $enables, $enables);
                let holds = || Check::holds(format!("Job {name} in correct state"));
                Ok(intent.map_or_else(holds, |intent| intent.into_check(format!($done, name))))
            }

            fn apply(&self, intent: Intent, cx: &Context, host: Writer) -> Result<Report> {
                intent.apply(cx, host)
            }
        }
    )+};
}

switches! {
    /// Lets a beacon run, if it is configured.
    Enabled: true, "Enabled {} from beacons",
    /// Keeps a beacon from running, if it is configured.
    Disabled: false, "Disabled beacon {}.",
}
