//! What putting lines back would do to the accounts around them.

use super::sheet::{self, File, Line, Sheets};
use super::touch::Touch;
use crate::Result;
use crate::accounts::actor::process_of;

#[derive(Default)]
pub struct Hazards {
    /// `force` goes ahead despite these.
    pub later_edits: Vec<String>,
    /// Going ahead would give one account what is another's, so not even `force` does.
    pub clashes: Vec<String>,
}

/// Looks at the files as a revert would leave them. It drops from them what `force` would have to drop.
pub struct Inspection<'a> {
    pub touches: &'a [Touch],
    pub result: &'a mut Sheets,
    pub hazards: &'a mut Hazards,
}

impl Inspection<'_> {
    /// The account's lines go from `now` to `restored`.
    pub fn check(&mut self, touch: &Touch, now: &[Line], restored: &[Line]) -> Result<()> {
        let number = |lines: &[Line], field| lines.first().and_then(|line| line.number(field));
        let (given_up, taken_back) = (number(now, sheet::ID), number(restored, sheet::ID));
        match touch.file {
            File::Passwd => {
                if given_up != taken_back {
                    self.check_id_is_free(touch, "uid", taken_back)?;
                    self.check_is_idle(touch, given_up)?;
                }
                let gid = number(restored, sheet::PRIMARY_GID);
                if gid != number(now, sheet::PRIMARY_GID) {
                    self.check_primary_group(touch, gid)?;
                }
                if restored.is_empty() { self.drop_memberships(&touch.key) } else { Ok(()) }
            }
            File::Group if given_up != taken_back => {
                self.check_id_is_free(touch, "gid", taken_back)?;
                self.check_is_unused(touch, given_up)
            }
            File::Subuid | File::Subgid => self.drop_taken_ranges(touch, restored),
            _ => Ok(()),
        }
    }

    fn check_id_is_free(&mut self, touch: &Touch, kind: &str, id: Option<u64>) -> Result<()> {
        let holders = self.result.get(touch.file)?.holders(sheet::ID, id);
        if let (Some(id), Some(holder)) = (id, holders.iter().find(|holder| !touch.id_holders.contains(holder))) {
            let advice = format!("give {holder} another {kind}, then revert again");
            self.hazards.clashes.push(format!("{kind} {id} now belongs to {holder}; {advice}"));
        }
        Ok(())
    }

    fn check_primary_group(&mut self, touch: &Touch, gid: Option<u64>) -> Result<()> {
        let holders = self.result.get(File::Group)?.holders(sheet::ID, gid);
        let is_same_group = holders.iter().any(|holder| touch.primary_groups.contains(holder));
        if let (Some(gid), Some(holder), false) = (gid, holders.first(), is_same_group) {
            let user = &touch.key;
            self.hazards.later_edits.push(format!("gid {gid}, which was {user}'s primary group, now is {holder}'s"));
        }
        Ok(())
    }

    fn check_is_idle(&mut self, touch: &Touch, uid: Option<u64>) -> Result<()> {
        let is_shared = !self.result.get(File::Passwd)?.holders(sheet::ID, uid).is_empty();
        if let Some(pid) = uid.filter(|_| !is_shared).and_then(|uid| process_of(uid.try_into().ok()?)) {
            self.hazards.later_edits.push(format!("{} is running process {pid}", touch.key));
        }
        Ok(())
    }

    fn check_is_unused(&mut self, touch: &Touch, gid: Option<u64>) -> Result<()> {
        let is_shared = !self.result.get(File::Group)?.holders(sheet::ID, gid).is_empty();
        let mut users = self.result.get(File::Passwd)?.holders(sheet::PRIMARY_GID, gid);
        users.retain(|user| !touch.gid_users.contains(user));
        if !is_shared && !users.is_empty() {
            self.hazards.later_edits.push(format!("{} is now the primary group of {}", touch.key, users.join(", ")));
        }
        Ok(())
    }

    /// A name left in a group would pass that group to whoever gets the name next.
    fn drop_memberships(&mut self, user: &str) -> Result<()> {
        for file in [File::Group, File::Gshadow] {
            for line in self.result.get(file)?.0.iter_mut().filter(|line| line.mentions(file, user)) {
                let group = line.key();
                let mut found = self.touches.iter().filter(|touch| touch.key == group);
                if found.any(|touch| touch.before.iter().any(|line| line.mentions(touch.file, user))) {
                    continue;
                }
                self.hazards.later_edits.push(format!("{user} has since been added to {group}"));
                for index in file.lists() {
                    let others: Vec<_> = line.list(*index).into_iter().filter(|it| *it != user.as_bytes()).collect();
                    *line = line.with_field(*index, &others.join(&b','));
                }
            }
        }
        Ok(())
    }

    /// `useradd` gives a range that was freed to the next new user.
    fn drop_taken_ranges(&mut self, touch: &Touch, restored: &[Line]) -> Result<()> {
        let sheet = self.result.get(touch.file)?;
        for line in restored {
            let mut others = sheet.overlapping(line).into_iter();
            if let Some(other) = others.find(|other| !touch.id_holders.contains(other)) {
                let path = touch.file.path();
                self.hazards.later_edits.push(format!("{other} now has {}'s range in {path}", touch.key));
                sheet.0.retain(|kept| kept != line);
            }
        }
        Ok(())
    }
}
