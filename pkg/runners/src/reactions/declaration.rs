//! One reaction as its file declares it.

use zester_fleet::short_form;
use zester_render::Document;
use zester_state::convert;
use zester_state::prelude::*;
use zester_wire::Targeting;
use zester_wire::operator::{Client, Publish, RunnerCall};
use zester_wire::worker::Reaction;

pub struct Declaration {
    pub id: Value,
    /// The file, the line and the ID.
    pub place: String,
    /// `local`, `runner`, `wheel` or `caller`.
    kind: String,
    function: String,
    fields: Dict,
}

/// A mapping, or a list of mappings.
fn keywords(value: &Value) -> Option<Dict> {
    let parts = value.to_vec().unwrap_or_else(|| vec![value.clone()]);
    let parts = parts.iter().map(Value::as_dict).collect::<Option<Vec<_>>>()?;
    Some(parts.into_iter().flat_map(Dict::iter).collect())
}

impl Declaration {
    pub fn all_in(document: &Document, file: &str) -> Result<Vec<Self>> {
        let Value::Dict(all) = &document.value else { fail!("{file} does not render to a mapping") };
        let mut declarations = Vec::new();
        for (id, body) in all.iter() {
            let line = document.line_of(&[&id]).map(|line| format!(", line {line}")).unwrap_or_default();
            let place = format!("{file}{line}: the reaction '{id}'");
            let calls = match body {
                Value::Dict(calls) => calls,
                Value::Str(call) => dict! { call => () },
                _ => fail!("{place} is not a mapping"),
            };
            for (call, items) in calls.iter() {
                let Some(mut items) = items.to_vec().or(items.is_none().then(Vec::new)) else {
                    fail!("{place} needs its arguments in a list")
                };
                let rest: Vec<_> =
                    items.extract_if(.., |item| item.as_str().is_some()).map(|it| format!(".{it}")).collect();
                let call = format!("{call}{}", rest.concat());
                let Some(((kind, function), fields)) = call.split_once('.').zip(keywords(&items.into())) else {
                    fail!("{place} needs a function such as local.state.apply, and arguments as `- name: value`")
                };
                declarations.push(Self {
                    id: id.clone(),
                    place: place.clone(),
                    kind: kind.into(),
                    function: function.into(),
                    fields,
                });
            }
        }
        Ok(declarations)
    }

    pub fn rank(&self) -> i64 {
        match self.fields.get("order") {
            Some(order) if order == "last" => i64::MAX,
            Some(order) if order == "first" => 0,
            order => order.and_then(|order| order.as_i64()).unwrap_or(i64::MAX - 1),
        }
    }

    /// What is called where and with which names, whatever the values.
    pub fn outline(&self) -> Value {
        let names = |value: Option<Value>| value.as_ref().and_then(keywords).map(|all| all.keys().collect::<Value>());
        let [args, kwarg] = ["args", "kwarg"].map(|name| names(self.fields.get(name)));
        let count = self.fields.get("arg").and_then(|arg| arg.to_vec()).map(|arg| arg.len());
        let (call, fields): (_, Value) = (format!("{}.{}", self.kind, self.function), self.fields.keys().collect());
        vec![call.into(), self.fields.get("tgt").into(), fields, args.into(), kwarg.into(), Value::from(count)].into()
    }

    pub fn reaction(&self, cx: &Context) -> Result<Reaction> {
        let fields = self.fields.shallow_copy();
        let take = |name| fields.remove(name).filter(|value| !value.is_none());
        let (args, kwargs) = match (take("args"), take("arg"), take("kwarg"), take("order")) {
            (Some(given), ..) => match keywords(&given) {
                Some(kwargs) => (Vec::new(), kwargs),
                None if self.kind == "caller" => (convert("args", &given)?, Dict::new()),
                None => fail!("'args' must be a list of `- name: value`"),
            },
            (None, args, kwargs, _) => {
                let args = args.map(|args| convert("arg", &args)).transpose()?;
                (args.unwrap_or_default(), kwargs.map(|it| convert("kwarg", &it)).transpose()?.unwrap_or_default())
            }
        };
        let run = |client, function: &str, args| {
            Ok(Reaction::Run(RunnerCall::new(client, function, args, &kwargs.iter().chain(fields.iter()).collect())))
        };
        match self.kind.as_str() {
            "runner" => run(Client::Runner, &self.function, args),
            "wheel" => run(Client::Wheel, &self.function, args),
            "caller" => run(Client::Runner, "salt.cmd", [(&self.function).into()].into_iter().chain(args).collect()),
            "local" | "cmd" => {
                let Some(tgt) = take("tgt") else { fail!("'tgt' is missing") };
                let kind =
                    take("tgt_type").or_else(|| take("expr_form")).map_or("glob".into(), |kind| kind.to_string());
                let mut job =
                    Publish::new(Targeting::new(tgt, &kind), vec![short_form::call(&self.function, args, &kwargs)?]);
                job.target.delimiter =
                    take("delimiter").map_or(job.target.delimiter, |delimiter| delimiter.to_string());
                job.extra = ["ret", "ret_config", "ret_kwargs", "metadata"]
                    .into_iter()
                    .filter_map(|it| Some((it, take(it)?)))
                    .collect();
                if fields.contains("rollout") {
                    fail!("a roll-out needs the reaction runner.salt.execute, or an orchestration");
                }
                for name in fields.keys().filter(|name| *name != "name" && *name != "timeout") {
                    cx.warn(format!("{}: '{name}' has no effect. A function's arguments go under `args`", self.place));
                }
                Ok(Reaction::Publish(job))
            }
            other => fail!("'{other}' is not local, runner, wheel or caller"),
        }
    }
}
