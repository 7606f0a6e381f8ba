//! States that only assert.

use std::convert::Infallible;

use zester_state::prelude::*;

use zester_kit::files::path;

/// Fails unless a path exists.
#[derive(Params)]
#[params(lenient)]
pub struct Exists {
    /// The path.
    #[param(alias = "path")]
    name: String,
}

/// Fails if a path exists.
#[derive(Params)]
#[params(lenient)]
pub struct Missing {
    /// The path.
    #[param(alias = "path")]
    name: String,
}

impl State for Exists {
    type Change = Infallible;

    fn check(&self, cx: &Context) -> Result<Check<Infallible>> {
        let path = path::expand_home(cx, &self.name)?;
        match cx.differs("exists", cx.host.stat(&path)?.is_some(), true) {
            true if cx.forecast().may_create(&path) => {
                Ok(Check::holds(format!("Path {} may exist by then", self.name)))
            }
            true => fail!("Specified path {} does not exist", path.display()),
            false => Ok(Check::holds(format!("Path {} exists", path.display()))),
        }
    }

    fn apply(&self, nothing: Infallible, _: &Context, _: Writer) -> Result<Report> {
        match nothing {}
    }
}

impl State for Missing {
    type Change = Infallible;

    fn check(&self, cx: &Context) -> Result<Check<Infallible>> {
        let path = path::expand_home(cx, &self.name)?;
        if cx.differs("exists", cx.host.stat(&path)?.is_some(), false) {
            fail!("Specified path {} exists", path.display());
        }
        Ok(Check::holds(format!("Path {} is missing", path.display())))
    }

    fn apply(&self, nothing: Infallible, _: &Context, _: Writer) -> Result<Report> {
        match nothing {}
    }
}
