//! Files, directories and links.
//!
//! Each state's `check` lists what to do as a `Work`, and `apply` performs that list.

mod absent;
mod accumulated;
mod clean;
mod contents;
mod copy;
pub(crate) mod directory;
mod edits;
mod functions;
mod hardlink;
mod ignored;
mod managed;
mod presence;
mod recurse;
mod rename;
pub(crate) mod serialize;
mod symlink;
mod touch;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<absent::Absent>("file.absent"),
        state::<accumulated::Accumulated>("file.accumulated"),
        state::<edits::Append>("file.append"),
        state::<edits::BlockReplace>("file.blockreplace"),
        state::<edits::Comment>("file.comment"),
        state::<copy::Copy>("file.copy"),
        state::<directory::Directory>("file.directory"),
        state::<presence::Exists>("file.exists"),
        state::<hardlink::Hardlink>("file.hardlink"),
        state::<edits::KeyValue>("file.keyvalue"),
        state::<edits::Line>("file.line"),
        state::<managed::Managed>("file.managed"),
        state::<presence::Missing>("file.missing"),
        state::<edits::Prepend>("file.prepend"),
        state::<recurse::Recurse>("file.recurse"),
        state::<rename::Rename>("file.rename"),
        state::<edits::Replace>("file.replace"),
        state::<serialize::Serialize>("file.serialize"),
        state::<symlink::Symlink>("file.symlink"),
        state::<touch::Touch>("file.touch"),
        state::<edits::Uncomment>("file.uncomment"),
    ],
    functions: functions::ALL,
    undo: zester_host::files::UNDO,
    ..Family::EMPTY
};
