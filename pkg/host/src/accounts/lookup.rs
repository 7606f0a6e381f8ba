//! Finding accounts. The local files answer first, and the name service is asked only about what they lack.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::rc::Rc;

use uzers::os::unix::{GroupExt, UserExt};

use super::records::Record;
use super::{Group, Shadow, Table, User};
use crate::{Host, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Name(String),
    Id(u32),
}

/// What the name service has answered, "nobody" included.
struct Answers<R>(RefCell<HashMap<Key, Option<R>>>);

impl Host {
    pub fn local_users(&self) -> Result<Rc<Table<User>>> {
        self.cached(Table::read)
    }

    pub fn local_groups(&self) -> Result<Rc<Table<Group>>> {
        self.cached(Table::read)
    }

    /// Only root can read it.
    pub fn local_shadow(&self) -> Result<Rc<Table<Shadow>>> {
        self.cached(Table::read)
    }

    pub fn user_named(&self, name: &str) -> Result<Option<User>> {
        self.find(|local| local.named(name), || Key::Name(name.into()), || uzers::get_user_by_name(name).map(user))
    }

    pub fn user_with_uid(&self, uid: u32) -> Result<Option<User>> {
        self.find(|local| local.with_id(uid), || Key::Id(uid), || uzers::get_user_by_uid(uid).map(user))
    }

    pub fn group_named(&self, name: &str) -> Result<Option<Group>> {
        self.find(|local| local.named(name), || Key::Name(name.into()), || uzers::get_group_by_name(name).map(group))
    }

    pub fn group_with_gid(&self, gid: u32) -> Result<Option<Group>> {
        self.find(|local| local.with_id(gid), || Key::Id(gid), || uzers::get_group_by_gid(gid).map(group))
    }

    fn find<R: Record + Clone>(
        &self,
        locally: impl FnOnce(&Table<R>) -> Option<&R>,
        key: impl FnOnce() -> Key,
        elsewhere: impl FnOnce() -> Option<R>,
    ) -> Result<Option<R>> {
        if let Some(found) = locally(&*self.cached(Table::read)?) {
            return Ok(Some(found.clone()));
        }
        let answers = self.cached(|| Ok(Answers::<R>(RefCell::default())))?;
        Ok(answers.0.borrow_mut().entry(key()).or_insert_with(elsewhere).clone())
    }
}

fn text(value: impl AsRef<OsStr>) -> String {
    value.as_ref().to_string_lossy().into_owned()
}

pub(super) fn user(found: uzers::User) -> User {
    User {
        name: text(found.name()),
        uid: found.uid(),
        gid: found.primary_group_id(),
        gecos: text(found.gecos()),
        home: text(found.home_dir()),
        shell: text(found.shell()),
        is_local: false,
    }
}

pub(super) fn group(found: uzers::Group) -> Group {
    let members = found.members().iter().map(text).collect();
    Group { name: text(found.name()), gid: found.gid(), members, is_local: false }
}
