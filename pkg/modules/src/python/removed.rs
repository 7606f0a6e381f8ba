use std::path::PathBuf;

use super::pip::normalised;
use zester_state::Mode;
use zester_state::prelude::*;

use super::install::{Invocation, is_available};

/// Removes a Python package with pip.
#[derive(Params)]
#[params(unsupported = "requirements log timeout", no_effect = "use_vt")]
pub struct Removed {
    /// The package.
    name: String,
    /// A virtual environment, a pip or a Python. The default is `python3`.
    bin_env: Option<PathBuf>,
    #[param(flatten)]
    invocation: Invocation,
}

impl State for Removed {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        let pip = self.invocation.pip(self.bin_env.as_deref());
        let can_ask = cx.mode() == Mode::Apply || is_available(&pip);
        if !cx.differs("installed", can_ask && pip.installed(&cx.host)?.contains_key(&normalised(&self.name)), false) {
            return Ok(Check::holds("Package is not installed."));
        }
        Ok(Check::differs((), format!("Package {} is set to be removed", self.name), dict! { &self.name => "Removed" })
            .foreseeing([Effect::AnyPath]))
    }

    fn apply(&self, (): (), _: &Context, host: Writer) -> Result<Report> {
        let name = normalised(&self.name);
        let (output, _, after) = self.invocation.pip(self.bin_env.as_deref()).change(
            host,
            "uninstall",
            &["--yes".to_owned(), name.clone()],
        )?;
        let said = output.checked()?.stdout.text();
        if after.contains_key(&name) {
            fail!("Could not remove package: {said}");
        }
        Ok(Report::new("Package was successfully removed.", dict! { &self.name => "Removed" }))
    }
}
