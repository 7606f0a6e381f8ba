use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;

use zeroize::Zeroizing;

use super::records::{Group, Record};
use crate::{IoContext, Result};

/// One local account file, indexed. Of two records with one name or id, the first counts, as in the C library.
pub struct Table<R> {
    records: Vec<R>,
    by_name: HashMap<String, usize>,
    by_id: HashMap<u32, usize>,
    by_member: OnceCell<HashMap<String, Vec<usize>>>,
    /// The numbers of the malformed lines, by the names that they start with.
    malformed: HashMap<String, usize>,
}

impl<R: Record> Table<R> {
    pub(super) fn read() -> Result<Self> {
        let bytes = Zeroizing::new(fs::read(R::FILE).on("read", R::FILE)?);
        Ok(Self::parse(&Zeroizing::new(String::from_utf8_lossy(&bytes).into_owned())))
    }

    fn parse(text: &str) -> Self {
        let (mut records, mut malformed, mut fields) = (Vec::<R>::new(), HashMap::new(), Vec::with_capacity(9));
        let lines = text.split('\n').map(str::trim_start).zip(1..);
        // `+` and `-` start the lines of NIS compatibility, which are not accounts.
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with(['#', '+', '-'])) {
            fields.clear();
            fields.extend(line.split(':'));
            records.extend(R::parse(&fields));
            if let Some(name) = fields.first().filter(|_| !R::is_well_formed(&fields)) {
                malformed.entry((*name).to_owned()).or_insert(number);
            }
        }
        let last_first = || records.iter().enumerate().rev();
        Self {
            by_name: last_first().map(|(index, record)| (record.name().to_owned(), index)).collect(),
            by_id: last_first().filter_map(|(index, record)| Some((record.id()?, index))).collect(),
            by_member: OnceCell::new(),
            malformed,
            records,
        }
    }

    /// Where this account has a malformed line, in words that hold no part of it.
    pub fn malformed_line(&self, name: &str) -> Option<String> {
        self.malformed.get(name).map(|number| format!("line {number} of {}", R::FILE))
    }
}

impl<R> Table<R> {
    pub fn named(&self, name: &str) -> Option<&R> {
        self.records.get(*self.by_name.get(name)?)
    }

    pub fn with_id(&self, id: u32) -> Option<&R> {
        self.records.get(*self.by_id.get(&id)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &R> {
        self.records.iter()
    }
}

impl Table<Group> {
    /// The groups that list this user, in the file's order.
    pub fn with_member<'a>(&'a self, user: &str) -> impl Iterator<Item = &'a Group> + use<'a> {
        let by_member = self.by_member.get_or_init(|| {
            let mut by_member: HashMap<String, Vec<usize>> = HashMap::new();
            for (index, group) in self.records.iter().enumerate() {
                group.members.iter().for_each(|member| by_member.entry(member.clone()).or_default().push(index));
            }
            by_member
        });
        by_member.get(user).into_iter().flatten().filter_map(|index| self.records.get(*index))
    }
}

#[cfg(test)]
mod tests {
    use super::super::User;
    use super::*;

    #[test]
    fn the_first_of_two_records_counts_and_broken_lines_are_skipped() {
        let users =
            Table::<User>::parse("# note\nroot:x:0:0::/root:/bin/sh\n\nbad:x:no\n+::::::\ntoor:x:0:0::/:/bin/sh");
        assert_eq!(users.iter().count(), 2);
        assert_eq!(users.malformed_line("bad").unwrap(), "line 4 of /etc/passwd");
        assert_eq!(users.with_id(0).unwrap().name, "root");
        assert_eq!(users.named("toor").unwrap().shell, "/bin/sh");
    }
}
