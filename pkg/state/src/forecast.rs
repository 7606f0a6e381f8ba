//! What the host would be like by now, had the earlier states of a preview made their changes.
//!
//! A previewed change lists its [`Effect`]s in its report. The runner adds them once the state has had its turn, so a
//! look ahead for a `prereq` adds nothing.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use zester_plan::Step;

#[derive(Clone, Debug)]
pub enum Effect {
    Account(Account),
    /// The path would be made, with its parents, or its owner, mode or content would change.
    Entry(PathBuf),
    Content(PathBuf, Foreseen),
    /// Anything might be at this path and below it.
    Tree(PathBuf),
    Removal(PathBuf),
    /// Only a real run would tell which paths it makes or changes.
    AnyPath,
    AnyAccount,
}

impl Effect {
    /// Those of a command, a package's scripts and the like.
    pub const UNKNOWN: [Self; 2] = [Self::AnyPath, Self::AnyAccount];
}

/// By name, or by the digits of its id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Account {
    User(String),
    Group(String),
    /// A user that would be removed or renumbered, and so stop being in the way.
    ChangedUser(String),
    ChangedGroup(String),
}

/// What a file would hold.
#[derive(Clone, Debug)]
pub enum Foreseen {
    Bytes(Rc<Vec<u8>>),
    CopyOf(PathBuf),
    /// There would be no such file.
    Nothing,
}

enum Fate {
    Touched,
    Tree,
    Holds(Foreseen),
}

impl Fate {
    fn is_gone(&self) -> bool {
        matches!(self, Self::Holds(Foreseen::Nothing))
    }
}

#[derive(Default)]
pub struct Forecast {
    /// With the tags of the steps that would bring each about.
    accounts: RefCell<HashMap<Account, Vec<String>>>,
    paths: RefCell<BTreeMap<PathBuf, Fate>>,
    any_path: Cell<bool>,
    any_account: Cell<bool>,
}

fn at_or_below<'a>(paths: &'a BTreeMap<PathBuf, Fate>, top: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Fate)> {
    paths.range::<Path, _>((Bound::Included(top), Bound::Unbounded)).take_while(move |(path, _)| path.starts_with(top))
}

impl Forecast {
    pub(crate) fn add(&self, step: &Step, effect: Effect) {
        let mut paths = self.paths.borrow_mut();
        match effect {
            Effect::Account(account) => self.accounts.borrow_mut().entry(account).or_default().push(step.tag()),
            Effect::Entry(path) if paths.get(&path).is_some_and(|fate| !fate.is_gone()) => {}
            Effect::Entry(path) => _ = paths.insert(path, Fate::Touched),
            Effect::Content(path, content) => _ = paths.insert(path, Fate::Holds(content)),
            Effect::Tree(path) => _ = paths.insert(path, Fate::Tree),
            Effect::Removal(top) => {
                let doomed: Vec<_> = at_or_below(&paths, &top).map(|(path, _)| path.clone()).collect();
                doomed.iter().for_each(|path| _ = paths.remove(path));
                paths.insert(top, Fate::Holds(Foreseen::Nothing));
            }
            Effect::AnyPath => self.any_path.set(true),
            Effect::AnyAccount => self.any_account.set(true),
        }
    }

    /// Whether an earlier state would bring this about.
    pub fn brings(&self, account: &Account) -> bool {
        self.accounts.borrow().contains_key(account)
    }

    /// Whether this very step would.
    pub fn is_brought_by(&self, account: &Account, step: &Step) -> bool {
        self.accounts.borrow().get(account).is_some_and(|tags| tags.contains(&step.tag()))
    }

    /// Whether one would, or might without saying so.
    pub fn may_bring(&self, account: &Account) -> bool {
        self.any_account.get() || self.brings(account)
    }

    fn is_open(&self, path: &Path) -> bool {
        let paths = self.paths.borrow();
        self.any_path.get() || path.ancestors().any(|above| matches!(paths.get(above), Some(Fate::Tree)))
    }

    /// Whether a path that is missing now may be there by then.
    pub fn may_create(&self, path: &Path) -> bool {
        self.is_open(path) || at_or_below(&self.paths.borrow(), path).any(|(_, fate)| !fate.is_gone())
    }

    /// Whether this very entry may be otherwise by then.
    pub fn may_alter(&self, path: &Path) -> bool {
        self.is_open(path) || self.paths.borrow().contains_key(path)
    }

    /// Whether it, or anything below it, may be.
    pub fn may_alter_tree(&self, path: &Path) -> bool {
        self.is_open(path) || at_or_below(&self.paths.borrow(), path).next().is_some()
    }

    /// `None` if the file would be as it is, or nobody knows.
    pub fn content(&self, path: &Path) -> Option<Foreseen> {
        let paths = self.paths.borrow();
        match path.ancestors().find_map(|above| paths.get_key_value(above))? {
            (found, fate @ Fate::Holds(content)) if found == path || fate.is_gone() => Some(content.clone()),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(effects: impl IntoIterator<Item = Effect>) -> Forecast {
        let (forecast, step) = (Forecast::default(), Step::new("test.nop", "x".into(), Default::default()));
        effects.into_iter().for_each(|effect| forecast.add(&step, effect));
        forecast
    }

    #[test]
    fn an_entry_brings_its_parents_and_a_tree_its_children() {
        let forecast = after([Effect::Entry("/a/b/c".into()), Effect::Tree("/t".into())]);
        let created =
            ["/a", "/a/b/c", "/a/b/c/d", "/a/b-c", "/t/x/y", "/tx"].map(|it| forecast.may_create(it.as_ref()));
        assert_eq!(created, [true, true, false, false, true, false]);
        assert!(!forecast.may_alter("/a/b".as_ref()) && forecast.may_alter_tree("/a/b".as_ref()));
    }

    #[test]
    fn a_removal_takes_back_what_was_foreseen_below_it() {
        let written = |path: &str| Effect::Content(path.into(), Foreseen::Bytes(b"x".to_vec().into()));
        let forecast = after([written("/a/old"), written("/ab"), Effect::Removal("/a".into())]);
        assert!(!forecast.may_create("/a/old".as_ref()));
        assert!(matches!(forecast.content("/a/old".as_ref()), Some(Foreseen::Nothing)));
        assert!(matches!(forecast.content("/ab".as_ref()), Some(Foreseen::Bytes(_))));
        let forecast = after([Effect::Removal("/a".into()), written("/a/new"), Effect::Entry("/a/new".into())]);
        assert!(matches!(forecast.content("/a/new".as_ref()), Some(Foreseen::Bytes(_))));
    }
}
