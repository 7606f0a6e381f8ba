//! The `file.*` execution functions.

mod backups;
mod content;
mod edit;
mod find;
mod flags;
mod paths;
mod status;
mod write;

use zester_state::Function;

use zester_kit::files::path::{absolute, expand_home as expanded};

pub const ALL: &[Function] = &[
    backups::LIST_BACKUPS,
    content::CONTAINS,
    content::CONTAINS_REGEX,
    content::GREP,
    content::READ,
    content::SEARCH,
    edit::BLOCKREPLACE,
    edit::COMMENT,
    edit::LINE,
    edit::UNCOMMENT,
    find::FIND,
    flags::CHATTR,
    flags::LSATTR,
    paths::BASENAME,
    paths::DIRNAME,
    paths::JOIN,
    paths::NORMPATH,
    status::ACCESS,
    status::CHECK_HASH,
    status::DIRECTORY_EXISTS,
    status::FILE_EXISTS,
    status::GET_GID,
    status::GET_GROUP,
    status::GET_HASH,
    status::GET_MODE,
    status::GET_SUM,
    status::GET_UID,
    status::GET_USER,
    status::GID_TO_GROUP,
    status::GROUP_TO_GID,
    status::IS_HARDLINK,
    status::IS_LINK,
    status::PATH_EXISTS_GLOB,
    status::READDIR,
    status::READLINK,
    status::STATS,
    status::UID_TO_USER,
    status::USER_TO_UID,
    write::APPEND,
    write::CHGRP,
    write::CHOWN,
    write::COPY,
    write::LCHOWN,
    write::LINK,
    write::MAKEDIRS,
    write::MKDIR,
    write::MOVE,
    write::PREPEND,
    write::REMOVE,
    write::RENAME,
    write::REPLACE,
    write::RMDIR,
    write::SET_MODE,
    write::SYMLINK,
    write::TOUCH,
    write::WRITE,
];
