//! Which lines each change can reach.

use super::Accounts;
use super::sheet::{self, File, Sheets};
use super::touch::{Reach, Touch};
use crate::accounts::{Group, GroupEdit, PasswordEdit, User, UserEdit};
use crate::{Host, Result};

const USER_FILES: [File; 4] = [File::Passwd, File::Shadow, File::Subuid, File::Subgid];

impl Accounts {
    fn about(kind: &str, name: &str) -> Self {
        Self { subject: format!("{kind} {name}"), touches: Vec::new(), moved_home: None }
    }

    /// A line that is named twice keeps its first reach.
    fn touch(&mut self, file: File, key: &str, reach: Reach) {
        if !self.touches.iter().any(|touch| touch.file == file && touch.key == key) {
            self.touches.push(Touch::new(file, key, reach));
        }
    }

    fn touch_group(&mut self, name: &str, reach: &Reach) {
        self.touch(File::Group, name, reach.clone());
        self.touch(File::Gshadow, name, Reach { fields: Vec::new(), ..reach.clone() });
    }

    fn touch_memberships<'g>(&mut self, user: &str, groups: impl IntoIterator<Item = &'g String>) {
        let reach = Reach { members: vec![user.to_owned()], ..Reach::default() };
        groups.into_iter().for_each(|group| self.touch_group(group, &reach));
    }

    pub(in crate::accounts) fn of_new_user(host: &Host, name: &str, edit: &UserEdit) -> Result<Self> {
        let mut undo = Self::about("user", name);
        let creates = Reach { creates: true, ..Reach::default() };
        undo.touch(File::Passwd, name, Reach { fields: passwd_fields(edit), ..creates.clone() });
        USER_FILES.into_iter().for_each(|file| undo.touch(file, name, creates.clone()));
        undo.touch_group(name, &Reach { members: vec![name.to_owned()], creates: edit.gid.is_none(), ..creates });
        // Groups that list the name already are noted too, so that they do not look like later edits.
        let groups = host.local_groups()?;
        undo.touch_memberships(name, edit.join.iter().chain(groups.with_member(name).map(|group| &group.name)));
        Ok(undo)
    }

    pub(in crate::accounts) fn of_changed_user(user: &User, edit: &UserEdit) -> Self {
        let mut undo = Self::about("user", &user.name);
        let (mut passwd, mut shadow) = (passwd_fields(edit), Vec::new());
        if let Some(password) = &edit.password {
            // A host without shadow passwords keeps the hash in passwd.
            passwd.push((sheet::PASSWORD, None));
            shadow.push((sheet::PASSWORD, None));
            shadow.extend(matches!(password, PasswordEdit::Set(_)).then_some((sheet::LAST_CHANGE, None)));
        }
        shadow.extend(edit.ageing.iter().map(|(field, _)| (sheet::LAST_CHANGE + *field as usize, None)));
        undo.touch(File::Passwd, &user.name, Reach { fields: passwd, ..Reach::default() });
        if !shadow.is_empty() {
            undo.touch(File::Shadow, &user.name, Reach { fields: shadow, creates: true, ..Reach::default() });
        }
        undo.touch_memberships(&user.name, edit.join.iter().chain(&edit.leave));
        undo.moved_home = edit.home.as_ref().filter(|_| edit.move_home).map(|to| (user.home.clone().into(), to.into()));
        undo
    }

    pub(in crate::accounts) fn of_removed_user(user: &User) -> Result<Self> {
        let (name, mut sheets) = (&user.name, Sheets::default());
        let mut undo = Self::about("user", name);
        let removes = Reach { removes: true, ..Reach::default() };
        USER_FILES.into_iter().for_each(|file| undo.touch(file, name, removes.clone()));
        undo.touch_group(name, &Reach { members: vec![name.clone()], ..removes });
        for file in [File::Group, File::Gshadow] {
            let lines = sheets.get(file)?.0.iter().filter(|line| line.mentions(file, name));
            undo.touch_memberships(name, &lines.map(sheet::Line::key).collect::<Vec<_>>());
        }
        Ok(undo)
    }

    pub(in crate::accounts) fn of_new_group(name: &str, edit: &GroupEdit) -> Self {
        let mut undo = Self::about("group", name);
        undo.touch_group(name, &Reach { creates: true, ..group_reach(edit) });
        undo
    }

    pub(in crate::accounts) fn of_changed_group(host: &Host, group: &Group, edit: &GroupEdit) -> Result<Self> {
        let mut undo = Self::about("group", &group.name);
        undo.touch_group(&group.name, &group_reach(edit));
        // `groupmod` takes along the users whose primary group it is.
        if let Some(gid) = edit.gid {
            let reach = Reach { fields: vec![(sheet::PRIMARY_GID, Some(gid.to_string()))], ..Reach::default() };
            let users = host.local_users()?;
            let followers = users.iter().filter(|user| user.gid == group.gid);
            undo.touches.extend(followers.map(|user| Touch::new(File::Passwd, &user.name, reach.clone())));
        }
        Ok(undo)
    }

    pub(in crate::accounts) fn of_removed_group(name: &str) -> Self {
        let mut undo = Self::about("group", name);
        undo.touch_group(name, &Reach { removes: true, ..Reach::default() });
        undo
    }
}

fn passwd_fields(edit: &UserEdit) -> Vec<(usize, Option<String>)> {
    let known = [
        (sheet::ID, edit.uid.map(|uid| uid.to_string())),
        (sheet::PRIMARY_GID, edit.gid.map(|gid| gid.to_string())),
        (sheet::HOME, edit.home.clone()),
        (sheet::SHELL, edit.shell.clone()),
    ];
    let known = known.into_iter().filter(|(_, value)| value.is_some());
    known.chain(edit.changes_gecos().then_some((sheet::GECOS, None))).collect()
}

fn group_reach(edit: &GroupEdit) -> Reach {
    Reach {
        fields: edit.gid.map(|gid| (sheet::ID, Some(gid.to_string()))).into_iter().collect(),
        members: edit.add.iter().chain(&edit.remove).cloned().collect(),
        ..Reach::default()
    }
}
