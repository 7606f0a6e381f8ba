//! Every kind of undo record that this release reads.

use serde_json::value::RawValue;

use super::{Reverted, Reverting, Undo};
use crate::{Error, Result};

const KINDS: &[Kind] = &[
    // One line a kind. A kind stays for as long as a journal may hold it.
    kind::<super::Irreversible>(),
    kind::<crate::accounts::Accounts>(),
    kind::<crate::files::Files>(),
    kind::<crate::mounts::MountChange>(),
    kind::<crate::pip::PipChange>(),
    kind::<crate::sysctl::SysctlChange>(),
    kind::<crate::files::CreatedTree>(),
    kind::<crate::process::UndoCommand>(),
    kind::<crate::packages::Transacted>(),
    kind::<crate::packages::Held>(),
    kind::<crate::packages::debconf::Answered>(),
    kind::<crate::services::Switched>(),
    kind::<crate::services::Restarted>(),
    kind::<crate::services::UnitsReloaded>(),
];

struct Kind {
    name: &'static str,
    decode: fn(&RawValue) -> serde_json::Result<Box<dyn Decoded>>,
}

const fn kind<U: Undo + 'static>() -> Kind {
    Kind { name: U::KIND, decode: |record| Ok(Box::new(serde_json::from_str::<U>(record.get())?)) }
}

/// An [`Undo`] of any kind.
pub(super) trait Decoded {
    fn describe(&self) -> String;
    fn undo(&self, reverting: &Reverting) -> Result<Reverted>;
}

impl<U: Undo> Decoded for U {
    fn describe(&self) -> String {
        self.subject()
    }

    fn undo(&self, reverting: &Reverting) -> Result<Reverted> {
        self.revert(reverting)
    }
}

pub(super) fn is_known(name: &str) -> bool {
    KINDS.iter().any(|kind| kind.name == name)
}

pub(super) fn decode(name: &str, record: &RawValue) -> Result<Box<dyn Decoded>> {
    let unknown = || Error::Refused(format!("this release cannot undo a change of the kind `{name}`"));
    let kind = KINDS.iter().find(|kind| kind.name == name).ok_or_else(unknown)?;
    // The decoder's message may quote the record, which may hold a secret.
    (kind.decode)(record).map_err(|_| Error::Refused(format!("a record of the kind `{name}` cannot be read")))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::record::Record;
    use super::super::{History, Journal, Retention};
    use super::*;

    /// A new kind adds a run with its record to the fixture. The runs that are there never change.
    #[test]
    fn the_format_1_fixture_has_a_readable_record_of_every_kind() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/revert/format-1/journal");
        let mut found = BTreeSet::new();
        for run in Journal::new(folder, Retention::default()).runs().unwrap() {
            let intents = run.records().unwrap().into_iter();
            let intents =
                intents.filter_map(|record| if let Record::Intent(intent) = record { Some(intent) } else { None });
            for intent in intents.chain(History::read(&run).unwrap().changes.into_iter().map(|change| change.intent)) {
                decode(&intent.kind, &intent.undo).unwrap();
                found.insert(intent.kind);
            }
        }
        assert_eq!(found, KINDS.iter().map(|kind| kind.name.to_owned()).collect());
    }
}
