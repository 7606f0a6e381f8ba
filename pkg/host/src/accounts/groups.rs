//! Creating, changing and removing groups.

use super::tool::{Created, LOCAL_FILES_ONLY, creation_outcome, require_root};
use super::undo::Accounts;
use super::{Creation, Group};
use crate::process::Command;
use crate::{Result, Writer};

/// What is to change. The rest stays.
#[derive(Default)]
pub struct GroupEdit {
    pub gid: Option<u32>,
    /// Another group may have that gid.
    pub shares_gid: bool,
    pub add: Vec<String>,
    pub remove: Vec<String>,
    /// The members that `add` and `remove` lead to. With it they change in one step, or not at all.
    pub members: Option<Vec<String>>,
}

impl Writer<'_> {
    /// Of `creation`, only `system` and `shadows_foreign` apply to a group.
    pub fn add_group(&self, name: &str, creation: &Creation, edit: &GroupEdit) -> Result<Created> {
        require_root()?;
        let groupadd = with_gid(Command::new("groupadd"), edit).flag("--system", creation.system);
        let groupadd = groupadd.args(LOCAL_FILES_ONLY.iter().filter(|_| creation.shadows_foreign)).account(name);
        let result = self.changing_accounts(Accounts::of_new_group(name, edit), || {
            self.run_tool(&groupadd)?;
            self.change_members(name, edit)
        });
        creation_outcome(result, || Ok(self.group_named(name)?.is_some()))
    }

    pub fn modify_group(&self, group: &Group, edit: &GroupEdit) -> Result<()> {
        require_root()?;
        self.changing_accounts(Accounts::of_changed_group(self, group, edit)?, || {
            if edit.gid.is_some() {
                self.run_tool(&with_gid(Command::new("groupmod"), edit).account(&group.name))?;
            }
            self.change_members(&group.name, edit)
        })
    }

    pub fn delete_group(&self, name: &str) -> Result<()> {
        require_root()?;
        let groupdel = Command::new("groupdel").account(name);
        self.changing_accounts(Accounts::of_removed_group(name), || self.run_tool(&groupdel))
    }

    /// One user that cannot be added does not keep the others out.
    fn change_members(&self, name: &str, edit: &GroupEdit) -> Result<()> {
        let gpasswd = |option, users: &str| self.run_tool(&Command::new("gpasswd").args([option, users]).account(name));
        if edit.add.is_empty() && edit.remove.is_empty() {
            return Ok(());
        }
        if let Some(members) = &edit.members {
            return gpasswd("--members", &members.join(","));
        }
        let steps =
            edit.add.iter().map(|user| ("--add", user)).chain(edit.remove.iter().map(|user| ("--delete", user)));
        steps.map(|(option, user)| gpasswd(option, user)).collect::<Vec<_>>().into_iter().collect()
    }
}

fn with_gid(command: Command, edit: &GroupEdit) -> Command {
    command.option("gid", edit.gid).flag("--non-unique", edit.shares_gid && edit.gid.is_some())
}
