use zester_host::packages::Status;
use zester_state::prelude::*;

use super::{Presence, parsed};
use crate::pkg::installed::Installed;
use crate::pkg::removed::Removed;

/// A recipe's `package`: installed or removed, with no version and no refresh. A half-configured one is refused.
#[derive(Params)]
pub struct Package {
    /// The package.
    name: String,
    /// Whether it should be installed.
    state: Presence,
    /// Variables for the package manager's environment.
    #[param(default)]
    env: Dict,
}

/// The `pkg` state's own `apply`, with its change.
type Deferred = Box<dyn FnOnce(&Context, Writer) -> Result<Report>>;

impl Package {
    fn check_as<S: State + 'static>(&self, cx: &Context) -> Result<Check<Deferred>> {
        let state: S = parsed(&dict! { "name" => &self.name, "refresh" => false, "env" => self.env.clone() })?;
        Ok(match state.check(cx)? {
            Check::Holds(report) => Check::Holds(report),
            Check::Differs(change, preview) => {
                Check::Differs(Box::new(move |cx, host| state.apply(change, cx, host)), preview)
            }
        })
    }
}

impl State for Package {
    type Change = Deferred;

    fn check(&self, cx: &Context) -> Result<Check<Deferred>> {
        if cx.host.package_manager()?.database(&cx.host)?.get(&self.name).status == Status::Broken {
            fail!("The package {} is half installed. Repair it by hand first.", self.name);
        }
        if self.state == Presence::Present { self.check_as::<Installed>(cx) } else { self.check_as::<Removed>(cx) }
    }

    fn apply(&self, apply: Deferred, cx: &Context, host: Writer) -> Result<Report> {
        apply(cx, host)
    }
}
