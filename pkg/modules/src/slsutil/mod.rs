//! Helpers for people who write SLS files.

mod banner;
mod data;
mod tree;

use zester_state::Family;

pub const FAMILY: Family = Family {
    functions: &[
        banner::BANNER,
        data::BOOLSTR,
        data::DESERIALIZE,
        data::MERGE,
        data::MERGE_ALL,
        data::SERIALIZE,
        data::UPDATE,
        tree::DIR_EXISTS,
        tree::FILE_EXISTS,
        tree::FINDUP,
        tree::PATH_EXISTS,
        tree::RENDERER,
    ],
    rehearsed: zester_state::Rehearsed::Yes,
    ..Family::EMPTY
};
