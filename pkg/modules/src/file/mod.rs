//! Files, directories and links.
//!
//! Each state's `check` lists what to do as [`Work`], and `apply` performs that list.

mod absent;
pub(crate) mod access;
mod accumulated;
mod ahead;
mod clean;
mod contents;
mod copy;
pub(crate) mod directory;
mod edits;
mod foreseen;
mod functions;
mod hardlink;
mod ignored;
mod managed;
pub(crate) mod path;
mod presence;
mod recurse;
pub(crate) mod regular;
mod rename;
pub(crate) mod serialize;
mod symlink;
mod touch;
pub(crate) mod work;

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
};
