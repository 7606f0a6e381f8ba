//! The states behind a recipe's resource types: Sinter's stricter rules, in front of the same file, package and
//! service code that SLS files use. Users and groups need none, since strict mode is those rules.

mod command;
mod directory;
mod file;
mod link;
mod package;
mod safety;
mod service;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<command::Program>("resource.command"),
        state::<directory::Directory>("resource.directory"),
        state::<file::File>("resource.file"),
        state::<service::Handler>("resource.handler"),
        state::<link::Link>("resource.link"),
        state::<package::Package>("resource.package"),
        state::<service::Service>("resource.service"),
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

choices!(
    enum Presence {
        Present = "present",
        Absent = "absent",
    }
);

/// The parameters of another state, from values.
fn parsed<P: Params>(values: &Dict) -> Result<P> {
    P::parse(&mut zester_state::Arguments::new("a resource", Vec::new(), values.iter()))
}
