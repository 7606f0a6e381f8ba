//! What `peer` and `peer_run` let a minion ask of other minions and of runners. A refusal is an empty answer, as in Salt.

use std::sync::Arc;

use zester_value::{Dict, Value, argument, dict};
use zester_wire::operator::{Client, Publish, RunnerCall};
use zester_wire::server::Request;
use zester_wire::{Call, Fields, Targeting};

use crate::roster::Minion;
use crate::{Error, Master, Result};

/// Words are parsed as on a command line, except for the keywords in `no_parse`.
fn call(function: &str, words: Vec<Value>, fields: &Fields) -> Call {
    let (kept, (args, kwargs)) =
        (fields.value("no_parse").to_vec().unwrap_or_default(), argument::split(words.clone()));
    let keywords = words.iter().filter_map(|word| argument::keyword(word.as_str()?));
    keywords
        .filter(|(name, _)| kept.iter().any(|it| it == name))
        .for_each(|(name, text)| drop(kwargs.insert(name, text)));
    Call::new(function, argument::join(args, &kwargs))
}

fn calls(fields: &Fields) -> Result<Vec<Call>> {
    let (functions, words) = (fields.text("fun")?, fields.value("arg").to_vec().unwrap_or_default());
    if !functions.contains(',') {
        return Ok(vec![call(&functions, words, fields)]);
    }
    let own =
        |at| words.get(at).map(Value::to_string).unwrap_or_default().split_whitespace().map(Value::from).collect();
    Ok(functions.split(',').enumerate().map(|(at, function)| call(function, own(at), fields)).collect())
}

fn or_empty(outcome: Result<Value>) -> Result<Value> {
    match outcome {
        Err(Error::Denied(_)) => Ok(Dict::new().into()),
        Err(error @ (Error::Busy(_) | Error::Target(_) | Error::Refused(_))) => {
            tracing::warn!(cause = ?error.to_string(), "a peer's request is refused");
            Ok(Dict::new().into())
        }
        outcome => outcome,
    }
}

impl Master {
    pub(super) fn peer_publish(&self, request: &Request) -> Result<Value> {
        let caller = self.access.peer(&request.id);
        if !caller.has_rights() {
            tracing::warn!(minion = %request.id, "a minion may not publish: `peer` does not name it");
            return Ok(Dict::new().into());
        }
        self.refresh_roster(self.settings.rotate_aes_key)?;
        let job = Publish::new(Targeting::from_fields(&request.fields), calls(&request.fields)?);
        or_empty(self.publish(job, &caller, None).map(|sent| match sent.minions.is_empty() {
            true => Dict::new().into(),
            false => dict! { "jid" => &sent.jid, "minions" => sent.minions.iter().collect::<Value>() }.into(),
        }))
    }

    /// Only of a job that this very minion published.
    pub(super) fn peer_returns(&self, request: &Request) -> Result<Value> {
        let Ok(jid) = request.fields.parse("jid") else { return Ok(Dict::new().into()) };
        let snapshot = self.store.snapshot()?;
        let is_own = snapshot.job(&jid)?.is_some_and(|record| record.job.extra.get("id") == Some((&request.id).into()));
        let returns = if is_own { snapshot.returns(&jid)? } else { Vec::new() };
        let entry = |answer: zester_wire::JobReturn| {
            let entry = dict! { "ret" => answer.value };
            entry.extend(answer.outputter.map(|name| ("out".into(), name.into())));
            (Value::from(&answer.minion), entry)
        };
        Ok(returns.into_iter().map(entry).collect::<Dict>().into())
    }

    pub(super) async fn peer_run(self: &Arc<Self>, minion: &Minion, request: &Request) -> Result<Value> {
        let (_turn, fields) = (minion.shares.runners.acquire().await?, &request.fields);
        let call = call(&fields.text("fun")?, fields.value("arg").to_vec().unwrap_or_default(), fields);
        let caller = self.access.peer(&request.id);
        or_empty(self.run_runner(RunnerCall { client: Client::Runner, call }, &caller).await.map(|end| end.value))
    }
}
