use zester_host::services::{Action, Enablement, Service};
use zester_state::Mode;
use zester_state::prelude::*;

use super::control::{Control, cannot_react, not_available, not_present_yet, observe};

pub fn word(enable: bool) -> &'static str {
    if enable { "enabled" } else { "disabled" }
}

/// A static unit has no enablement to change.
pub fn differs(cx: &Context, service: &Service, enable: bool) -> Result<bool> {
    let enablement = cx.host.service_enablement(service)?;
    if enablement == Enablement::Static && !enable {
        cx.warn(format!("{} is static, so it cannot be disabled. Mask it to keep it from starting.", service.id));
    }
    let observed = if enablement == Enablement::Static { enable } else { enablement == Enablement::Enabled };
    Ok(cx.differs("enabled", observed, enable))
}

pub fn switch(cx: &Context, host: Writer, control: &Control, enable: bool) -> Result<()> {
    let (name, not) = (&control.name, if enable { "" } else { "not " });
    let failure = format!("Failed when setting service {name} to {not}start at boot");
    control
        .act(cx, host, if enable { Action::Enable } else { Action::Disable })
        .map_err(|error| error.context(&failure))?;
    let is_enabled = cx.host.service_enablement(&host.current_service(name)?)? != Enablement::Disabled;
    if is_enabled == enable { Ok(()) } else { Err(Error::new(failure)) }
}

fn check(cx: &Context, name: &str, enable: bool) -> Result<Check<()>> {
    let (service, word) = (observe(cx, name)?, word(enable));
    Ok(if !service.exists {
        match cx.mode() {
            _ if !enable => Check::holds(not_available(name)),
            Mode::Test => not_present_yet((), name, word),
            _ => {
                cx.differs("exists", false, true);
                return Err(Error::new(not_available(name)));
            }
        }
    } else if differs(cx, &service, enable)? {
        Check::differs((), format!("Service {name} set to be {word}"), dict! { name => true })
    } else {
        Check::holds(format!("Service {name} is already {word}, and is in the desired state"))
    })
}

fn apply(cx: &Context, host: Writer, control: &Control, enable: bool) -> Result<Report> {
    control.lift_masks(cx, host)?;
    switch(cx, host, control, enable)?;
    let (name, word) = (&control.name, word(enable));
    Ok(Report::new(format!("Service {name} has been {word}, and is in the desired state"), dict! { name => true }))
}

/// Makes a service start at boot. It does not start it now.
#[derive(Params)]
#[params(lenient)]
pub struct Enabled {
    #[param(flatten)]
    control: Control,
}

impl State for Enabled {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        check(cx, &self.control.name, true)
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        apply(cx, host, &self.control, true)
    }

    fn refresh(&self, host: Writer) -> Result<()> {
        Ok(host.reload_units()?)
    }

    fn react(&self, _: &Context) -> Result<Option<Check<()>>> {
        cannot_react("enabled")
    }
}

/// Keeps a service from starting at boot. It does not stop it now.
#[derive(Params)]
#[params(lenient)]
pub struct Disabled {
    #[param(flatten)]
    control: Control,
}

impl State for Disabled {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        check(cx, &self.control.name, false)
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        apply(cx, host, &self.control, false)
    }

    fn refresh(&self, host: Writer) -> Result<()> {
        Ok(host.reload_units()?)
    }

    fn react(&self, _: &Context) -> Result<Option<Check<()>>> {
        cannot_react("disabled")
    }
}
