//! A job on its way to the minions, and a minion's answer.

use serde::{Deserialize, Serialize};
use zester_value::{Dict, Value, argument, dict};

use crate::fields::packed;
use crate::{Error, Fields, Jid, MinionId, Result};

/// Which minions a job is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Targeting {
    /// Text, or a list of ids for the kind `list`.
    #[serde(with = "packed")]
    pub expression: Value,
    /// Salt's `tgt_type`: `glob`, `list`, `grain`, `compound`, `nodegroup` and so on.
    pub kind: String,
    pub delimiter: String,
}

impl Targeting {
    pub fn new(expression: impl Into<Value>, kind: &str) -> Self {
        Self { expression: expression.into(), kind: kind.into(), delimiter: ":".into() }
    }

    pub fn list<'a>(minions: impl IntoIterator<Item = &'a MinionId>) -> Self {
        Self::new(minions.into_iter().collect::<Value>(), "list")
    }

    pub fn from_fields(fields: &Fields) -> Self {
        Self {
            expression: fields.value("tgt"),
            kind: fields.optional_text("tgt_type").unwrap_or_else(|| "glob".into()),
            delimiter: fields.optional_text("delimiter").unwrap_or_else(|| ":".into()),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub function: String,
    /// Keyword arguments are a mapping with `__kwarg__: true` among these, or text of the form `name=value`.
    #[serde(with = "packed")]
    pub arguments: Vec<Value>,
}

impl Call {
    pub fn new(function: &str, arguments: Vec<Value>) -> Self {
        Self { function: function.into(), arguments }
    }

    /// The positional and the keyword arguments, as the function gets them.
    pub fn split(&self) -> (Vec<Value>, Dict) {
        argument::split_parsed(self.arguments.clone())
    }

    pub fn keywords(&self) -> Dict {
        self.split().1
    }

    /// Reads Salt's `fun` and `arg`, which in a compound call are a list and a list of lists.
    pub fn from_wire(function: &Value, arguments: &Value) -> Result<Vec<Self>> {
        let call = |function: &Value, arguments: &Value| {
            Ok(Self::new(function.as_str().ok_or(Error::Field("fun"))?, arguments.to_vec().unwrap_or_default()))
        };
        let Some(functions) = function.to_vec() else { return Ok(vec![call(function, arguments)?]) };
        let arguments = arguments.to_vec().unwrap_or_default().into_iter().chain(std::iter::repeat(Value::None));
        functions.iter().zip(arguments).map(|(function, arguments)| call(function, &arguments)).collect()
    }

    /// Salt's `fun` and `arg`.
    pub fn to_wire(calls: &[Self]) -> (Value, Value) {
        match calls {
            [call] => ((&call.function).into(), call.arguments.clone().into()),
            _ => Self::to_lists(calls),
        }
    }

    fn to_lists(calls: &[Self]) -> (Value, Value) {
        (calls.iter().map(|call| &call.function).collect(), calls.iter().map(|call| call.arguments.clone()).collect())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub jid: Jid,
    /// Several make a compound call, whose return is a mapping by function.
    pub calls: Vec<Call>,
    pub target: Targeting,
    pub user: String,
    /// The other fields of the publish, such as `ret` and `metadata`.
    #[serde(with = "packed")]
    pub extra: Dict,
    /// Its functions came as a list, which makes even one of them a compound call.
    #[serde(default)]
    pub is_list: bool,
}

impl Job {
    pub fn new(jid: Jid, calls: Vec<Call>, target: Targeting, user: String, extra: Dict) -> Self {
        Self { jid, calls, target, user, extra, is_list: false }
    }

    /// `None` for a compound call.
    pub fn only_call(&self) -> Option<&Call> {
        self.calls.first().filter(|_| self.calls.len() == 1 && !self.is_list)
    }

    pub fn from_fields(fields: &Fields) -> Result<Self> {
        let known = ["jid", "fun", "arg", "tgt", "tgt_type", "delimiter", "user", "serial"];
        Ok(Self {
            jid: fields.parse("jid")?,
            calls: Call::from_wire(&fields.value("fun"), &fields.value("arg"))?,
            target: Targeting::from_fields(fields),
            user: fields.optional_text("user").unwrap_or_default(),
            extra: fields.0.iter().filter(|(key, _)| !known.iter().any(|name| key == name)).collect(),
            is_list: fields.value("fun").as_str().is_none(),
        })
    }

    /// The job as Salt publishes it, and as `saltutil.find_job` describes it.
    pub fn to_fields(&self) -> Dict {
        let (function, arguments) = if self.is_list { Call::to_lists(&self.calls) } else { Call::to_wire(&self.calls) };
        let fields = dict! { "ret" => "" };
        fields.extend(self.extra.iter());
        let own = dict! {
            "fun" => function, "arg" => arguments, "jid" => &self.jid, "user" => &self.user,
            "tgt" => &self.target.expression, "tgt_type" => &self.target.kind,
        };
        fields.extend(own.iter());
        if self.target.delimiter != ":" {
            fields.insert("delimiter", &self.target.delimiter);
        }
        fields
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobReturn {
    pub jid: Jid,
    pub minion: MinionId,
    #[serde(with = "packed")]
    pub value: Value,
    pub retcode: i64,
    pub success: bool,
    /// The outputter that the function asks for, such as `highstate`.
    pub outputter: Option<String>,
}

impl JobReturn {
    pub fn from_fields(jid: Jid, minion: MinionId, fields: &Fields) -> Self {
        // A compound call reports both by function.
        let each = |name| match fields.value(name) {
            Value::Dict(dict) => dict.values().collect(),
            other => other.to_vec().unwrap_or_else(|| vec![other]),
        };
        Self {
            jid,
            minion,
            value: fields.value("return"),
            retcode: each("retcode").iter().filter_map(Value::as_i64).find(|code| *code != 0).unwrap_or(0),
            success: each("success").iter().all(|flag| flag.as_bool() != Some(false)),
            outputter: fields.optional_text("out"),
        }
    }

    /// The fields of the `_return` request that answers `calls`.
    pub fn to_fields(&self, calls: &[Call]) -> Dict {
        let (function, arguments) = Call::to_wire(calls);
        let fields = dict! {
            "id" => &self.minion, "jid" => &self.jid, "fun" => function, "fun_args" => arguments,
            "return" => &self.value, "retcode" => self.retcode, "success" => self.success,
        };
        if let Some(outputter) = &self.outputter {
            fields.insert("out", outputter);
        }
        fields
    }
}
