//! The files behind `salt://` URLs.

mod fetch;
mod listing;
mod push;
mod receive;

use zester_state::Family;

pub const FAMILY: Family = Family {
    functions: &[
        fetch::CACHE_DIR,
        fetch::CACHE_FILE,
        fetch::CACHE_FILES,
        fetch::GET_DIR,
        fetch::GET_FILE,
        fetch::GET_FILE_STR,
        fetch::GET_TEMPLATE,
        fetch::GET_URL,
        fetch::HASH_FILE,
        fetch::IS_CACHED,
        fetch::STAT_FILE,
        listing::ENVS,
        listing::LIST_MASTER,
        listing::LIST_MASTER_DIRS,
        listing::LIST_MASTER_SYMLINKS,
        listing::LIST_STATES,
        push::PUSH,
        push::PUSH_DIR,
        receive::RECV,
        receive::RECV_CHUNKED,
    ],
    rehearsed: zester_state::Rehearsed::Yes,
    ..Family::EMPTY
};
