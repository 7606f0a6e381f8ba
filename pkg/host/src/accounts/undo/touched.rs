//! An [`Accounts`] record, as the host's history tells it.

use super::Accounts;
use super::sheet::{self, File, Line};
use super::touch::Touch;
use crate::Result;
use crate::accounts::Id;
use crate::undo::{Reverting, Sort, Touched};

fn field_name(file: File, index: usize) -> &'static str {
    let names: &[&str] = match file {
        File::Passwd => &["name", "password", "uid", "gid", "comment", "home", "shell"],
        File::Shadow => &["name", "password", "date", "mindays", "maxdays", "warndays", "inactdays", "expire"],
        File::Group | File::Gshadow => &["name", "password", "gid"],
        File::Subuid | File::Subgid => &[],
    };
    names.get(index).copied().unwrap_or("record")
}

impl Touch {
    fn id_in(&self, line: &Line) -> Option<Id> {
        let number = line.number(sheet::ID)?.try_into().ok()?;
        match self.file {
            File::Passwd => Some(Id::Uid(number)),
            File::Group => Some(Id::Gid(number)),
            _ => None,
        }
    }

    fn things(&self) -> Vec<Touched> {
        let sort = if self.file.lists().is_empty() { Sort::User } else { Sort::Group };
        let id_sort = if sort == Sort::User { Sort::Uid } else { Sort::Gid };
        let is_main = matches!(self.file, File::Passwd | File::Group);
        let Some(after) = &self.after else {
            return is_main.then(|| sort.whole(&self.key, "possibly changed")).into_iter().collect();
        };
        let (old, new) = (self.before.first(), after.first());
        let mut things = match (old, new) {
            _ if self.before == *after => return Vec::new(),
            (Some(old), Some(new)) if !self.file.holds_ranges() => self.aspects(sort, old, new),
            (None, _) if is_main => vec![sort.whole(&self.key, "created")],
            _ if is_main => vec![sort.whole(&self.key, "removed")],
            _ => Vec::new(),
        };
        let [old_id, new_id] = [old, new].map(|line| self.id_in(line?));
        let ids = [old_id, new_id].into_iter().flatten().filter(|_| old_id != new_id);
        things.extend(ids.map(|id| id_sort.whole(id.number(), "assigned")));
        let primary = new.filter(|_| self.file == File::Passwd).and_then(|line| line.number(sheet::PRIMARY_GID));
        things.extend(primary.map(|gid| Sort::Gid.used(gid, "a primary group")));
        things.push(Sort::Path.used(self.file.path(), format!("the record of {} edited", self.key)));
        things
    }

    fn aspects(&self, sort: Sort, old: &Line, new: &Line) -> Vec<Touched> {
        let (mut things, key) = (Vec::new(), &self.key);
        for index in (0..old.fields().count().max(new.fields().count())).filter(|at| old.field(*at) != new.field(*at)) {
            let name = field_name(self.file, index);
            let [from, to] = [old, new].map(|line| String::from_utf8_lossy(line.field(index)));
            if index == sheet::PASSWORD {
                things.push(sort.aspect(key, name, "password changed"));
            } else if !self.file.lists().contains(&index) {
                things.push(sort.aspect(key, name, format!("{name} from '{from}' to '{to}'")));
            } else if self.file == File::Group {
                for (these, those, verb) in [(new, old, "joined"), (old, new, "left")] {
                    let others: std::collections::HashSet<_> = those.list(index).into_iter().collect();
                    for user in
                        these.list(index).into_iter().filter(|it| !others.contains(it)).map(String::from_utf8_lossy)
                    {
                        things.push(Sort::User.aspect(&user, format!("in {key}"), format!("{verb} {key}")));
                        things.push(Sort::Group.aspect(key, format!("member {user}"), format!("{user} {verb}")));
                    }
                }
            }
        }
        things
    }
}

impl Accounts {
    pub(super) fn things(&self) -> Vec<Touched> {
        self.touches.iter().flat_map(Touch::things).collect()
    }

    /// The ids of the accounts as they were found.
    pub(in crate::accounts) fn holders(&self) -> impl Iterator<Item = (Id, &str)> {
        self.touches.iter().filter_map(|touch| Some((touch.id_in(touch.before.first()?)?, touch.key.as_str())))
    }

    pub(super) fn diff(&self) -> String {
        let changed =
            self.touches.iter().filter_map(|it| Some((it, it.after.as_ref().filter(|after| **after != it.before)?)));
        changed.map(|(touch, after)| super::restore::diff_of(touch.file, &touch.before, after)).collect()
    }
}

impl Reverting<'_> {
    /// The names that have an id, at this point of the revert.
    pub(crate) fn holders_of(&self, id: Id) -> Result<Vec<String>> {
        let file = if matches!(id, Id::Uid(_)) { File::Passwd } else { File::Group };
        let known =
            || self.pretended.borrow_mut().accounts.get(file).map(|it| it.holders(sheet::ID, Some(id.number().into())));
        let mut names = match self.test {
            true => known()?,
            false => self
                .cached(|| Ok(std::cell::RefCell::new(super::Sheets::default())))?
                .borrow_mut()
                .get(file)?
                .holders(sheet::ID, Some(id.number().into())),
        };
        names.extend(self.first_holder(id)?.filter(|(_, is_local)| !is_local).map(|(name, _)| name));
        Ok(names)
    }
}
