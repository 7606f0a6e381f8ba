//! The branches and tags of one fetch.

use std::collections::BTreeMap;

use zester_config::RefType;

const HEADING: &str = "zester git refs 1";
/// For `git for-each-ref`. The starred fields are those of what an annotated tag points to.
pub(super) const FORMAT: &str = "--format=%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)";

/// Each full name with its commit.
#[derive(Default, PartialEq)]
pub(super) struct Refs(BTreeMap<String, String>);

fn prefix(kind: RefType) -> Option<&'static str> {
    match kind {
        RefType::Branch => Some("refs/remotes/origin/"),
        RefType::Tag => Some("refs/tags/"),
        RefType::Sha => None,
    }
}

/// Whether it could be a commit's id, or the start of one.
pub(super) fn is_hex(name: &str) -> bool {
    (4..=64).contains(&name.len()) && name.bytes().all(|letter| letter.is_ascii_hexdigit())
}

impl Refs {
    pub fn from_git(listed: &str) -> Self {
        let entry = |line: &str| match line.trim_end_matches(' ').split(' ').collect::<Vec<_>>()[..] {
            [name, "commit", id] | [name, "tag", _, "commit" | "tag", id] => Some((name.to_owned(), id.to_owned())),
            _ => None,
        };
        Self(listed.lines().filter_map(entry).collect())
    }

    /// `None` for a file that is damaged or of another release. The next fetch replaces it.
    pub fn from_file(text: &str) -> Option<Self> {
        let entry = |line: &str| {
            let (id, name) = line.split_once(' ').filter(|(id, _)| is_hex(id))?;
            Some((name.to_owned(), id.to_owned()))
        };
        let mut lines = text.lines();
        lines.next().filter(|heading| *heading == HEADING)?;
        lines.map(entry).collect::<Option<_>>().map(Self)
    }

    pub fn to_file(&self) -> String {
        self.0.iter().fold(format!("{HEADING}\n"), |text, (name, id)| text + id + " " + name + "\n")
    }

    pub fn commit(&self, kind: RefType, name: &str) -> Option<&str> {
        self.0.get(&format!("{}{name}", prefix(kind)?)).map(String::as_str)
    }

    pub fn names(&self, kind: RefType) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(move |name| name.strip_prefix(prefix(kind)?))
    }

    pub fn commits(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(String::as_str)
    }

    /// For each ref that has moved, its commit in `earlier` and its commit now.
    pub fn moves<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let both = self.0.iter().filter_map(|(name, now)| Some((earlier.0.get(name)?.as_str(), now.as_str())));
        both.filter(|(before, now)| before != now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_opens_and_no_other_passes_for_it() {
        let file = "zester git refs 1\nc0ffee refs/remotes/origin/fix/é\nfacade refs/tags/v1\n";
        let refs = Refs::from_file(file).unwrap();
        assert_eq!((refs.commit(RefType::Branch, "fix/é"), refs.to_file()), (Some("c0ffee"), file.to_owned()));
        for other in ["", "zester git refs 2\n", "zester git refs 1\n../x refs/tags/v1\n"] {
            assert!(Refs::from_file(other).is_none());
        }
    }
}
