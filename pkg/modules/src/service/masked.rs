use zester_host::services::Action;
use zester_state::prelude::*;

use super::control::cannot_react;

#[derive(Params)]
pub struct Mask {
    /// The service or unit.
    pub name: String,
    /// Act on the mask that lasts only until the next boot.
    #[param(default)]
    pub runtime: bool,
}

impl Mask {
    pub fn set(&self, host: Writer, masked: bool) -> Result<()> {
        let Self { name, runtime } = self;
        let action = if masked { Action::Mask { runtime: *runtime } } else { Action::Unmask { runtime: *runtime } };
        host.control_service(&host.current_service(name)?, action, false)?;
        if host.service_is_masked(name, *runtime)? != masked {
            fail!("Failed to {} service {name}", action.verb());
        }
        Ok(())
    }

    fn word(&self, masked: bool) -> String {
        format!("{}{}masked", if self.runtime { "runtime " } else { "" }, if masked { "" } else { "un" })
    }

    fn report(&self, tense: &str, masked: bool) -> Report {
        let changes = dict! { self.word(true) => dict! { "old" => !masked, "new" => masked } };
        Report::new(format!("Service {} {tense} {}", self.name, self.word(masked)), changes)
    }

    fn check(&self, cx: &Context, masked: bool) -> Result<Check<()>> {
        if cx.differs("masked", cx.host.service_is_masked(&self.name, self.runtime)?, masked) {
            return Ok(Check::Differs((), self.report("would be", masked)));
        }
        Ok(Check::holds(self.report(if masked { "is already" } else { "was already" }, masked).comment))
    }
}

/// Masks a unit, so that nothing can start it.
#[derive(Params)]
pub struct Masked {
    #[param(flatten)]
    mask: Mask,
}

impl State for Masked {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        self.mask.check(cx, true)
    }

    fn apply(&self, (): (), _: &Context, host: Writer) -> Result<Report> {
        self.mask.set(host, true).map(|()| self.mask.report("was", true))
    }

    fn react(&self, _: &Context) -> Result<Option<Check<()>>> {
        cannot_react("masked")
    }
}

/// Lifts the mask from a unit.
#[derive(Params)]
pub struct Unmasked {
    #[param(flatten)]
    mask: Mask,
}

impl State for Unmasked {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        self.mask.check(cx, false)
    }

    fn apply(&self, (): (), _: &Context, host: Writer) -> Result<Report> {
        self.mask.set(host, false).map(|()| self.mask.report("was", false))
    }

    fn react(&self, _: &Context) -> Result<Option<Check<()>>> {
        cannot_react("unmasked")
    }
}
