//! One account's lines in one file: as found, as left, and how to get from the one back to the other.

use serde::{Deserialize, Serialize};

use super::sheet::{self, File, Line, Sheet, Sheets};
use crate::Result;

/// What a change may do to the lines. Any other difference is someone else's work.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reach {
    pub creates: bool,
    pub removes: bool,
    /// Each with its new value, if that is known beforehand and not secret.
    pub fields: Vec<(usize, Option<String>)>,
    /// The users that may join or leave the lists.
    pub members: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Touch {
    pub file: File,
    pub key: String,
    reach: Reach,
    pub before: Vec<Line>,
    /// For each line of `before`, its position and the name on the line above it.
    places: Vec<(usize, Option<String>)>,
    /// `None` if the run did not live to look.
    pub after: Option<Vec<Line>>,
    /// The names that had the account's id or a part of its ranges, its own included.
    pub id_holders: Vec<String>,
    /// For a user, the names of its primary group.
    pub primary_groups: Vec<String>,
    /// For a group, the users that had its planned gid as their primary one already.
    pub gid_users: Vec<String>,
}

/// What the lines should become.
pub struct Undoing {
    pub lines: Vec<Line>,
    /// Getting there overwrites a later edit.
    pub overwrites: bool,
}

impl Touch {
    pub fn new(file: File, key: &str, reach: Reach) -> Self {
        let (before, places, after, id_holders, primary_groups, gid_users) = Default::default();
        Self { file, key: key.to_owned(), reach, before, places, after, id_holders, primary_groups, gid_users }
    }

    pub fn note_before(&mut self, sheets: &mut Sheets) -> Result<()> {
        let sheet = sheets.get(self.file)?;
        let above = |index: usize| Some(sheet.0.get(index.checked_sub(1)?)?.key());
        self.places = sheet.positions_of(&self.key).into_iter().map(|index| (index, above(index))).collect();
        self.before = sheet.lines_of(&self.key);
        let number = |field| self.before.first().and_then(|line| line.number(field));
        match self.file {
            File::Passwd => {
                self.id_holders = sheet.holders(sheet::ID, number(sheet::ID));
                self.primary_groups = sheets.get(File::Group)?.holders(sheet::ID, number(sheet::PRIMARY_GID));
            }
            File::Group => {
                self.id_holders = sheet.holders(sheet::ID, number(sheet::ID));
                if let Some((_, Some(gid))) = self.reach.fields.first() {
                    self.gid_users = sheets.get(File::Passwd)?.holders(sheet::PRIMARY_GID, gid.parse().ok());
                }
            }
            File::Subuid | File::Subgid => {
                self.id_holders = self.before.iter().flat_map(|line| sheet.overlapping(line)).collect();
            }
            File::Shadow | File::Gshadow => {}
        }
        Ok(())
    }

    pub fn note_after(&mut self, sheet: &Sheet) {
        self.after = Some(self.within_reach(sheet.lines_of(&self.key)));
    }

    /// Whether the record is of no use to a revert. A group that listed a user before it was created still is.
    pub fn is_nothing(&self) -> bool {
        let lists_member = |line: &Line| self.reach.members.iter().any(|user| line.mentions(self.file, user));
        self.after.as_ref() == Some(&self.before) && !self.before.iter().any(lists_member)
    }

    /// The lines as found, plus as much of `now` as the change could have caused.
    fn within_reach(&self, now: Vec<Line>) -> Vec<Line> {
        let is_ours = match (self.before.as_slice(), now.as_slice()) {
            ([before], [now]) if !self.file.holds_ranges() => return vec![self.fields_within_reach(before, now)],
            (before, now) if now.len() > before.len() => self.reach.creates,
            (before, now) => now.len() < before.len() && self.reach.removes,
        };
        if is_ours { now } else { self.before.clone() }
    }

    fn fields_within_reach(&self, before: &Line, now: &Line) -> Line {
        let mut line = before.clone();
        for (index, _) in &self.reach.fields {
            line = line.with_field(*index, now.field(*index));
        }
        let is_ours = |user: &&[u8]| self.reach.members.iter().any(|member| member.as_bytes() == *user);
        for index in self.file.lists() {
            let (old, new) = (before.list(*index), now.list(*index));
            let mut users: Vec<_> = new.iter().copied().filter(|user| is_ours(user) || old.contains(user)).collect();
            users.extend(old.iter().filter(|user| !is_ours(user) && !new.contains(user)));
            line = line.with_field(*index, &users.join(&b','));
        }
        line
    }

    /// What the change left. After a crash that is what is there now, as far as it agrees with the plan.
    fn left(&self, now: &[Line]) -> Vec<Line> {
        self.after.clone().unwrap_or_else(|| {
            let planned = self.reach.fields.iter().filter_map(|(index, value)| Some((*index, value.as_ref()?)));
            let as_planned = |line: Line| {
                planned.clone().fold(line, |line, (index, value)| line.with_field(index, value.as_bytes()))
            };
            self.within_reach(now.to_vec()).into_iter().map(as_planned).collect()
        })
    }

    pub fn undo(&self, now: &[Line]) -> Undoing {
        let left = self.left(now);
        match (self.before.as_slice(), left.as_slice(), now) {
            (before, left, now) if before == left || before == now => {
                Undoing { lines: now.to_vec(), overwrites: false }
            }
            (before, left, now) if left == now => Undoing { lines: before.to_vec(), overwrites: false },
            ([before], [left], [now]) if !self.file.holds_ranges() => self.undo_fields(before, left, now),
            // The account has been removed since, and its memberships or attributes need no undoing.
            ([_], [_], []) => Undoing { lines: Vec::new(), overwrites: false },
            (before, ..) => Undoing { lines: before.to_vec(), overwrites: true },
        }
    }

    fn undo_fields(&self, before: &Line, left: &Line, now: &Line) -> Undoing {
        let (mut line, mut overwrites) = (now.clone(), false);
        for index in 0..before.fields().count().max(left.fields().count()) {
            let [old, new, current] = [before, left, now].map(|line| line.field(index));
            if old == new {
                continue;
            }
            if self.file.lists().contains(&index) && current != new {
                line = line.with_field(index, &undo_list([before, left, now].map(|line| line.list(index))));
            } else {
                overwrites |= current != old && current != new;
                line = line.with_field(index, old);
            }
        }
        Undoing { lines: vec![line], overwrites }
    }

    /// Puts `lines` where the account's lines are, or else where they were.
    pub fn place(&self, lines: &[Line], sheet: &mut Sheet) {
        let positions = sheet.positions_of(&self.key);
        if let ([position], [line]) = (positions.as_slice(), lines) {
            sheet.0[*position] = line.clone();
            return;
        }
        positions.into_iter().rev().for_each(|position| drop(sheet.0.remove(position)));
        for (line, (was, above)) in lines.iter().zip(&self.places) {
            let anchors = above.as_ref().map(|above| sheet.positions_of(above)).unwrap_or_default();
            let nearest = anchors.into_iter().map(|anchor| anchor + 1).min_by_key(|position| position.abs_diff(*was));
            sheet.0.insert(nearest.unwrap_or(*was).min(sheet.0.len()), line.clone());
        }
    }
}

/// Takes out those whom the change added, puts back those whom it removed, and keeps everyone else's edits.
fn undo_list([before, left, mut now]: [Vec<&[u8]>; 3]) -> Vec<u8> {
    now.retain(|user| before.contains(user) || !left.contains(user));
    for (position, user) in before.iter().enumerate() {
        if !left.contains(user) && !now.contains(user) {
            now.insert(position.min(now.len()), user);
        }
    }
    now.join(&b',')
}
