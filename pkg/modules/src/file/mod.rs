//! Files, directories and links.
//!
//! Each state's `check` lists what to do as a `Work`, and `apply` performs that list.

mod absent;
mod accumulated;
mod cached;
mod clean;
mod contents;
mod copy;
mod decode;
pub(crate) mod directory;
mod edits;
pub(crate) mod functions;
mod hardlink;
mod ignored;
mod managed;
mod marks;
mod mknod;
mod patch;
mod presence;
mod pruned;
mod recurse;
mod rename;
mod retention;
pub(crate) mod serialize;
mod symlink;
mod tidied;
mod touch;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<absent::Absent>("file.absent"),
        state::<accumulated::Accumulated>("file.accumulated"),
        state::<edits::Append>("file.append"),
        state::<edits::BlockReplace>("file.blockreplace"),
        state::<cached::Cached>("file.cached"),
        state::<edits::Comment>("file.comment"),
        state::<copy::Copy>("file.copy"),
        state::<decode::Decode>("file.decode"),
        state::<directory::Directory>("file.directory"),
        state::<presence::Exists>("file.exists"),
        state::<hardlink::Hardlink>("file.hardlink"),
        state::<edits::KeyValue>("file.keyvalue"),
        state::<edits::Line>("file.line"),
        state::<managed::Managed>("file.managed"),
        state::<presence::Missing>("file.missing"),
        state::<mknod::Mknod>("file.mknod"),
        state::<cached::NotCached>("file.not_cached"),
        state::<patch::Patch>("file.patch"),
        state::<edits::Prepend>("file.prepend"),
        state::<pruned::Pruned>("file.pruned"),
        state::<recurse::Recurse>("file.recurse"),
        state::<rename::Rename>("file.rename"),
        state::<edits::Replace>("file.replace"),
        state::<retention::RetentionSchedule>("file.retention_schedule"),
        state::<serialize::Serialize>("file.serialize"),
        state::<symlink::Symlink>("file.symlink"),
        state::<tidied::Tidied>("file.tidied"),
        state::<touch::Touch>("file.touch"),
        state::<edits::Uncomment>("file.uncomment"),
    ],
    functions: functions::ALL,
    undo: zester_host::files::UNDO,
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
