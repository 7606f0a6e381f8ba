//! Arguments as given, parameters as declared, and the conversion between them.

mod arguments;
mod from_arg;
mod signature;

pub use arguments::Arguments;
pub use from_arg::{FromArg, convert};
pub use signature::{Parameter, Signature};

use crate::Result;

/// A struct of parameters. Derive it: `zester_derive` lists the options.
pub trait Params: Sized {
    fn signature() -> Signature;
    fn parse(arguments: &mut Arguments) -> Result<Self>;
}

/// A sentence to append to an error, with its leading space, or nothing if no name is close.
pub fn did_you_mean<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    zester_value::text::nearest(given, known).map(|name| format!(" Did you mean '{name}'?")).unwrap_or_default()
}
