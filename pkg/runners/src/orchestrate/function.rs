//! `salt.function`.

use zester_fleet::{Answers, Order, short_form};
use zester_state::prelude::*;

use super::sent::{Sent, Work};
use super::state::{fails_hard, is_excused};
use super::{listed, note};
use crate::calling::Sending;

/// Calls a function on minions. It fails where that does, or returns False. Its changes hold the returns.
#[derive(Params)]
#[params(lenient)]
pub struct SaltFunction {
    /// The function.
    name: String,
    /// Which minions.
    tgt: Value,
    /// Its positional arguments.
    #[param(default)]
    arg: Value,
    /// Its keyword arguments.
    #[param(default)]
    kwarg: Dict,
    /// A minion that gives no return has failed.
    #[param(default)]
    expect_minions: bool,
    /// Minions whose failure does not count.
    #[param(default)]
    fail_minions: Vec<String>,
    /// An execution function that gets each return, on the master, and says whether it is a success.
    fail_function: Option<String>,
    #[param(flatten)]
    sending: Sending,
}

impl SaltFunction {
    fn order(&self, cx: &Context) -> Result<Order> {
        let words = match &self.arg {
            Value::Str(text) => {
                cx.warn("Please specify 'arg' as a list of arguments.");
                text.split_whitespace().map(Value::from).collect()
            }
            Value::None => Vec::new(),
            other => other.to_vec().unwrap_or_else(|| vec![other.clone()]),
        };
        self.sending.order(&self.tgt, short_form::call(&self.name, words, &self.kwarg)?, fails_hard(cx))
    }

    fn judge(&self, cx: &Scope, answers: &Answers) -> Result<Report> {
        let (values, mut counted, mut failed) = (answers.values(), Vec::new(), Vec::new());
        for (minion, answer) in &answers.by_minion {
            let has_failed = match (answer.returned(), &self.fail_function) {
                (None, _) if !self.expect_minions => {
                    cx.warn(format!("{minion} did not return."));
                    continue;
                }
                (Some(returned), Some(judge))
                    if !cx.call(judge, vec![returned.value.clone()], &Dict::new())?.is_true() =>
                {
                    true
                }
                (returned, _) => returned.is_none_or(|it| it.retcode != 0 || it.value.as_bool() == Some(false)),
            };
            counted.push(minion);
            failed.extend((has_failed && !is_excused(&self.fail_minions, minion)).then_some(minion));
        }
        if counted.is_empty() {
            fail!("No minions responded");
        }
        let changes =
            dict! { "ret" => counted.iter().map(|minion| (*minion, values.get(minion.as_str()))).collect::<Dict>() };
        let (name, ran) = (&self.name, format!("Function {} ran on {}.", self.name, listed(counted)));
        if failed.is_empty() {
            return Ok(Report::new(format!("Function ran successfully. {ran}"), changes));
        }
        Err(Error::new(format!("Running function {name} failed on minions: {} {ran}", listed(failed)))
            .with_changes(changes))
    }
}

impl State for SaltFunction {
    type Change = Order;
    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<Order>> {
        let comment = format!("Function {} would be executed on target {}", self.name, self.tgt);
        Ok(Check::differs(self.order(cx)?, comment, Dict::new()))
    }

    fn apply(&self, order: Order, cx: &Context, host: Writer) -> Result<Report> {
        let answers = if cx.registry.function(&self.name).is_some_and(|function| function.changes_nothing) {
            self.sending.send(cx, order).inspect(|answers| answers.jid.iter().for_each(|jid| note(cx, "__jid__", jid)))
        } else {
            let runs_states = order.job.calls.iter().all(|call| call.function.starts_with("state."));
            Sent::job(cx, host, if runs_states { Work::States } else { Work::Function }, &self.sending, order)
        };
        self.judge(&cx.acting(host), &answers?)
    }
}
