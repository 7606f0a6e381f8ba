//! The mine: data that minions leave for each other.

use std::sync::Arc;

use zester_pattern::{Flags, Regex};
use zester_value::{Dict, Value};
use zester_wire::server::Request;
use zester_wire::{MinionId, Targeting};

use crate::roster::Minion;
use crate::store::Data;
use crate::targeting::{Unknown, without_pillar_patterns};
use crate::{Error, Master, Result};

fn starts_with_match(pattern: &Value, text: &str) -> bool {
    Regex::new(&pattern.to_string(), Flags::default()).is_ok_and(|regex| matches!(regex.match_start(text), Ok(Some(_))))
}

impl Master {
    pub(super) async fn mine_update(&self, request: &Request) -> Result<()> {
        let (data, clear) = (request.fields.dict("data"), request.fields.value("clear").is_true());
        let update = move |mine: &Dict| {
            if clear {
                mine.clear();
            }
            mine.extend(data.iter());
        };
        self.store.edit_mine(request.id.clone(), update).done().await.map(drop)
    }

    pub(super) async fn mine_delete(&self, request: &Request) -> Result<()> {
        let function = request.fields.text("fun")?;
        self.store.edit_mine(request.id.clone(), move |mine| drop(mine.remove(&function))).done().await.map(drop)
    }

    /// By minion for one function, and by function and then minion for several.
    pub(super) fn mine_get(&self, request: &Request) -> Result<Value> {
        let asked = request.fields.value("fun");
        let listed = asked.to_vec().unwrap_or_else(|| asked.to_string().split(',').map(Value::from).collect());
        let mut functions: Vec<_> = listed.iter().map(Value::to_string).collect();
        let is_single = asked.as_str().is_some() && functions.len() == 1;
        functions.retain(|function| self.may_read_function(&request.id, function));
        let targeting = without_pillar_patterns(Targeting::from_fields(&request.fields));
        let found =
            match self.roster.accepted(&request.id).map(|reader| self.read_mine(&targeting, &functions, Some(&reader)))
            {
                Some(Err(Error::Target(error))) => {
                    tracing::warn!(minion = %request.id, cause = ?error.to_string(), "a mine target matches nothing");
                    Dict::new()
                }
                found => found.transpose()?.unwrap_or_default(),
            };
        Ok(if is_single { found.values().next().unwrap_or_else(|| Dict::new().into()) } else { found.into() })
    }

    /// By function and then by minion. Without a `reader` it is for the master itself, to which every entry is open.
    pub(crate) fn read_mine(
        &self,
        owners: &Targeting,
        functions: &[String],
        reader: Option<&Arc<Minion>>,
    ) -> Result<Dict> {
        let (snapshot, found) = (self.store.snapshot()?, Dict::new());
        let owners: Vec<_> =
            self.matching(owners, Unknown::DoesNotMatch)?.iter().map(|owner| owner.id.clone()).collect();
        for (owner, mine) in owners.iter().zip(snapshot.data(Data::Mine, &owners)) {
            let mine = mine?.unwrap_or_default();
            for function in functions {
                let Some(value) = mine.get(function).and_then(|entry| self.open_entry(entry, reader)) else { continue };
                let by_minion = found.get(function).as_ref().and_then(Value::as_dict).cloned().unwrap_or_default();
                by_minion.insert(owner, value);
                found.insert(function, by_minion);
            }
        }
        Ok(found)
    }

    /// The master's `mine_get` setting.
    fn may_read_function(&self, reader: &MinionId, function: &str) -> bool {
        self.settings.mine_get.as_ref().is_none_or(|rules| {
            let own = rules.iter().filter(|(minions, _)| starts_with_match(minions, reader.as_str()));
            own.flat_map(|(_, functions)| functions.to_vec().unwrap_or_default())
                .any(|allowed| starts_with_match(&allowed, function))
        })
    }

    /// The owner's `allow_tgt`. One that matches nobody, or is not valid, allows nobody.
    fn open_entry(&self, entry: Value, reader: Option<&Arc<Minion>>) -> Option<Value> {
        if entry.get("__saltmine_acl__").is_none() {
            return Some(entry);
        }
        if let Some((allowed, reader)) = entry.get("allow_tgt").zip(reader) {
            let kind = entry.get("allow_tgt_type").filter(Value::is_true).unwrap_or_else(|| "glob".into());
            let targeting = Targeting::new(allowed, &kind.to_string());
            self.matching_among(vec![reader.clone()], &targeting, Unknown::DoesNotMatch).ok()?.pop()?;
        }
        entry.get("__data__")
    }
}
