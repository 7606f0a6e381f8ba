//! Salt's clients: what one mapping of a request asks the master to do.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use axum::http::StatusCode;
use zester_config::Setting;
use zester_fleet::{Batches, Follower, Order, Pace, Patience, short_form};
use zester_value::{Dict, Value, argument, dict};
use zester_wire::operator::{Client, Credentials, Operator, Password, Publish, RolloutPlan, RunnerCall};
use zester_wire::{Call, Targeting};

use crate::Api;
use crate::exchange::Refusal;

pub const CLIENTS: [&str; 8] =
    ["local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel", "wheel_async"];
const RUNNER_PATIENCE: Duration = Duration::from_secs(300);

/// Each field is taken out as it is read, so what is left is either arguments or a mistake.
pub struct Chunk(pub Dict);

impl Chunk {
    fn take(&self, name: &str) -> Option<Value> {
        self.0.remove(name).filter(|value| !value.is_none())
    }

    fn parsed<T: Setting>(&self, name: &str) -> Result<Option<T>, Refusal> {
        // A form has only text.
        let parse = |value: Value| T::parse(&value).or_else(|| T::parse(&argument::parse(value.as_str()?)));
        let parse = |value| parse(value).ok_or_else(|| Refusal::invalid(format!("'{name}' must be {}", T::WANTED)));
        self.take(name).map(parse).transpose()
    }

    fn required(&self, name: &str) -> Result<Value, Refusal> {
        self.take(name).ok_or_else(|| Refusal::invalid(format!("'{name}' is missing")))
    }

    fn arguments(&self) -> Result<(Vec<Value>, Dict), Refusal> {
        let args = self.take("arg").map(|arg| arg.to_vec().unwrap_or_else(|| vec![arg]));
        Ok((args.unwrap_or_default(), self.parsed("kwarg")?.unwrap_or_default()))
    }

    fn job(&self) -> Result<Publish, Refusal> {
        let kind = self.take("tgt_type").or(self.take("expr_form")).map_or("glob".into(), |kind| kind.to_string());
        let mut target = Targeting::new(self.required("tgt")?, &kind);
        target.delimiter = self.parsed("delimiter")?.unwrap_or(target.delimiter);
        let (function, (args, kwargs)) = (self.required("fun")?, self.arguments()?);
        let calls = match function.as_str() {
            Some(function) => vec![short_form::call(function, args, &kwargs).map_err(Refusal::invalid)?],
            None if kwargs.is_empty() => Call::from_wire(&function, &args.into()).map_err(Refusal::invalid)?,
            None => return Err(Refusal::invalid("With several functions, keyword arguments go in 'arg'.")),
        };
        let job = Publish::new(target, calls);
        job.extra.extend(self.take("metadata").map(|metadata| ("metadata".into(), metadata)));
        Ok(job)
    }

    fn rollout(&self, timeout: Option<Duration>) -> Result<Option<RolloutPlan>, Refusal> {
        let Some(waves) = self.parsed::<Vec<String>>("rollout")? else { return Ok(None) };
        let verify = self.parsed::<Vec<String>>("verify")?.unwrap_or_default();
        let verify = verify.iter().flat_map(|names| names.split(',')).map(|name| name.trim().into()).collect();
        let (soak, batch) = (self.parsed("soak")?.unwrap_or_default(), self.parsed("batch")?);
        Ok(Some(RolloutPlan { waves: waves.join(","), verify, soak, batch, timeout }))
    }

    /// Salt passes such a field over, and would apply for real where `test` is one.
    fn refuse_the_rest(&self) -> Result<(), Refusal> {
        let harmless = |(name, value): &(Value, Value)| {
            !value.is_true() || ["cli", "expect_minions", "batch_delay"].iter().any(|it| name == it)
        };
        match self.0.iter().find(|field| !harmless(field)) {
            Some((name, _)) => Err(Refusal::invalid(format!(
                "'{name}' is not supported here. A function's arguments go in 'arg' or 'kwarg'."
            ))),
            None => Ok(()),
        }
    }
}

impl Api {
    /// From a chunk's `username`, `password` and `eauth`, if that user may come from this address.
    pub fn password(&self, chunk: &Chunk, address: IpAddr) -> Result<Password, Refusal> {
        let [Some(eauth), Some(username), Some(password)] =
            ["eauth", "username", "password"].map(|name| chunk.take(name).map(|it| it.to_string()))
        else {
            return Err(Refusal::unauthorized("No authentication credentials given"));
        };
        let source = address.to_string();
        let is_allowed = |users: &Dict| {
            let addresses = users.get(&username).or_else(|| users.get("*")).as_ref().and_then(Vec::<String>::parse);
            addresses.unwrap_or_default().iter().any(|allowed| allowed == "*" || *allowed == source)
        };
        if !self.settings.api_acl.as_ref().is_none_or(is_allowed) {
            tracing::warn!(user = ?username, source, "login refused by `api_acl`");
            return Err(Refusal::unauthorized("Could not authenticate using provided credentials"));
        }
        Ok(Password {
            eauth,
            username,
            password,
            wants_token: false,
            token_expire: chunk.parsed("token_expire")?,
            source: Some(source),
        })
    }

    /// A `session` goes before the chunk's own credentials. A batch gives a return for each minion.
    pub fn run(&self, chunk: &Chunk, session: Option<&Credentials>, address: IpAddr) -> Result<Vec<Value>, Refusal> {
        let credentials = match (session, chunk.take("token"), self.password(chunk, address)) {
            (Some(session), ..) => session.clone(),
            (None, Some(token), _) => Credentials::Token(token.to_string()),
            (None, None, password) => Credentials::Password(password?),
        };
        let (master, client) = (self.connect_as(credentials)?, chunk.take("client").unwrap_or_default().to_string());
        if !CLIENTS.contains(&client.as_str()) {
            return Err(Refusal::invalid(format!("Invalid client specified: '{client}'")));
        }
        if !self.settings.clients.contains(&client) {
            return Err(Refusal::invalid(format!(
                "Client disabled: '{client}'. Add to 'netapi_enable_clients' master config option to enable."
            )));
        }
        match client.split_once('_').unwrap_or((&client, "")) {
            ("local", manner) => self.on_minions(master, chunk, manner),
            ("wheel", manner) => self.on_master(master, chunk, Client::Wheel, manner == "async").map(|it| vec![it]),
            (_, manner) => self.on_master(master, chunk, Client::Runner, manner == "async").map(|it| vec![it]),
        }
    }

    fn follower(&self, master: Operator, timeout: Option<Duration>, gather_timeout: Option<Duration>) -> Follower {
        let gather_timeout = gather_timeout.unwrap_or(self.master.gather_job_timeout);
        Follower::new(master, Patience { timeout: timeout.unwrap_or(self.master.timeout), gather_timeout })
    }

    fn on_minions(&self, master: Operator, chunk: &Chunk, manner: &str) -> Result<Vec<Value>, Refusal> {
        let (mut order, is_full) = (Order::from(chunk.job()?), chunk.parsed("full_return")?.unwrap_or(false));
        let timeout = chunk.parsed("timeout")?;
        let mut follower = self.follower(master, timeout, chunk.parsed("gather_job_timeout")?);
        if let Some(plan) = if manner == "subset" { None } else { chunk.rollout(timeout)? } {
            chunk.refuse_the_rest()?;
            let answers =
                follower.gather(Order { pace: Pace::InWaves { plan, is_watched: manner != "async" }, ..order })?;
            let started = dict! { "jid" => answers.jid.as_ref() };
            started.extend(
                answers
                    .rollout
                    .iter()
                    .flat_map(|it| dict! { "rollout" => it.in_full(), "returns" => answers.values() }.iter()),
            );
            return Ok(vec![started.into()]);
        } else if manner == "batch" {
            let size = chunk.take("batch").map_or("10%".into(), |size| size.to_string());
            let size = size.parse().map_err(|cause| Refusal::invalid(format!("'batch': {cause}")))?;
            let failhard = chunk.parsed("failhard")?.unwrap_or(false);
            order.pace = Pace::InBatches(Batches { size, wait: chunk.parsed("batch_wait")?, failhard });
        } else if manner == "subset" {
            let size = chunk.parsed::<usize>("subset")?.or(chunk.parsed("sub")?).unwrap_or(3);
            order.subset = Some(NonZeroUsize::new(size).ok_or_else(|| Refusal::invalid("'subset' must be above 0"))?);
        }
        chunk.refuse_the_rest()?;
        if manner == "async" {
            let sent = follower.operator.publish(order.job)?;
            let started = dict! { "jid" => &sent.jid, "minions" => sent.minions.iter().collect::<Value>() };
            return Ok(vec![if sent.minions.is_empty() { Dict::new() } else { started }.into()]);
        }
        let answers = follower.gather(order)?;
        let in_full =
            |(minion, it): (Value, Value)| (minion, if it.get("failed").is_some() { false.into() } else { it });
        let returns: Dict = if is_full { answers.described().iter().map(in_full).collect() } else { answers.values() };
        Ok(if manner == "batch" {
            returns.iter().map(|one| Dict::from_iter([one]).into()).collect()
        } else {
            vec![returns.into()]
        })
    }

    fn on_master(&self, master: Operator, chunk: &Chunk, client: Client, is_detached: bool) -> Result<Value, Refusal> {
        let (function, (words, keywords)) = (chunk.required("fun")?.to_string(), chunk.arguments()?);
        let (limit, is_full) = (chunk.parsed("timeout")?, chunk.parsed("full_return")?.unwrap_or(false));
        let (args, kwargs) = argument::split(words);
        kwargs.extend(chunk.0.iter().chain(keywords.iter()));
        let (runner, mut follower) =
            (RunnerCall::new(client, &function, args, &kwargs), self.follower(master, None, None));
        if is_detached {
            let job = follower.operator.run(runner)?;
            return Ok(dict! { "tag" => job.tag(), "jid" => &job.jid }.into());
        }
        let (job, returned) = follower.run_on_master(runner, Some(limit.unwrap_or(RUNNER_PATIENCE)))?;
        let late =
            || Refusal(StatusCode::GATEWAY_TIMEOUT, format!("Job {} has not returned yet, and goes on.", job.jid));
        let returned = returned.ok_or_else(late)?;
        Ok(match client {
            Client::Wheel => dict! { "tag" => job.tag(), "data" => returned }.into(),
            Client::Runner if is_full => dict! { "tag" => job.tag() + "/ret", "data" => returned }.into(),
            Client::Runner => returned.get("return").unwrap_or_default(),
        })
    }
}
