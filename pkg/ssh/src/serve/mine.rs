//! `mine.get`. There is no master to keep a mine, so each host that matches is asked for its `mine_functions`, once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use zester_target::{DELIMITER, Subject, Target};
use zester_value::{Dict, Value};

use crate::{Mission, Selector};

type Collected = OnceLock<Result<Dict, String>>;

#[derive(Default)]
pub(crate) struct Mines(Mutex<HashMap<String, Arc<Collected>>>);

impl Mission {
    pub(crate) fn mine_get(&self, reader: &str, query: &Dict) -> Result<Dict, String> {
        let [expression, names, kind] = ["tgt", "fun", "tgt_type"].map(|name| query.get(name).unwrap_or_default());
        let ids = self.roster.select(&Selector { expression: &expression, kind: &kind.to_string() });
        let mut ids = ids.map_err(|error| error.to_string())?;
        ids.retain(|id| self.roster.has(id));
        let mut mines = Vec::new();
        self.on_each(&ids, |id| self.mine_of(id), |id, mine| mines.push((id.to_owned(), mine)));
        mines.sort_by(|one, other| one.0.cmp(&other.0));
        let mines = mines.into_iter().map(|(id, mine)| Ok((mine?, id))).collect::<Result<Vec<_>, String>>()?;
        let by_host = |name: &Value| -> Dict {
            mines.iter().filter_map(|(mine, id)| Some((id, readable(mine.get(&name.to_string())?, reader)?))).collect()
        };
        let wanted = names.to_vec().unwrap_or_else(|| names.to_string().split(',').map(Value::from).collect());
        Ok(match &wanted[..] {
            [only] if names.as_str().is_some() => by_host(only),
            _ => wanted.iter().map(|name| (name.to_string(), by_host(name))).filter(|(_, it)| !it.is_empty()).collect(),
        })
    }

    fn mine_of(&self, id: &str) -> Result<Dict, String> {
        let slot = self.mines.0.lock().unwrap_or_else(PoisonError::into_inner).entry(id.into()).or_default().clone();
        let collect = || {
            // The cause is the operator's to know, and not the asking host's.
            let failed = |cause| tracing::error!("{id}: cannot collect its mine: {cause}");
            self.collect_mine(id).map_err(failed).map_err(|()| format!("the mine of {id} cannot be collected"))
        };
        slot.get_or_init(collect).clone()
    }
}

/// An `allow_tgt` that needs the reader's grains or pillar allows nobody, since only its id is known.
fn readable(entry: Value, reader: &str) -> Option<Value> {
    if entry.get("__saltmine_acl__").is_none() {
        return Some(entry);
    }
    let (kind, nothing) = (entry.get("allow_tgt_type")?.to_string().parse().ok()?, Dict::new());
    let readers = Target::from_value(&entry.get("allow_tgt")?, kind, &nothing, DELIMITER).ok()?;
    let is_by_id = !readers.reads_grains() && !readers.reads_pillar();
    entry
        .get("__data__")
        .filter(|_| is_by_id && readers.matches(&Subject { id: reader, grains: &nothing, pillar: &nothing }))
}
