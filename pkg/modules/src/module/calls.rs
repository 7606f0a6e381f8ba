//! The two ways in which `module.run` names a function and its arguments.

use zester_state::prelude::*;
use zester_state::{Callable, Parameter, Provider, convert};

/// A function's parameters of these names would be taken for the state's own, so they are written `m_name`.
const RESERVED: [&str; 5] = ["name", "names", "fun", "state", "saltenv"];

pub struct Call {
    /// As written: `cmd.run`, or `cmd.run:again` to call one function twice.
    pub label: String,
    args: Vec<Value>,
    kwargs: Dict,
}

impl Call {
    pub fn function(&self) -> &str {
        self.label.split_once(':').map_or(&self.label, |(function, _)| function)
    }

    pub fn make(&self, cx: &Scope) -> Result<Value> {
        cx.call(self.function(), self.args.clone(), &self.kwargs)
    }

    /// `- service.restart: [{name: nginx}]`: the function is a key, and its value lists the arguments.
    pub fn from_key(label: String, given: &Value) -> Result<Self> {
        let mut call = Self { label, args: Vec::new(), kwargs: Dict::new() };
        for argument in convert::<Option<Vec<Value>>>(&call.label, given)?.unwrap_or_default() {
            match argument {
                Value::Dict(named) => call.kwargs.extend(named.iter()),
                positional => call.args.push(positional),
            }
        }
        Ok(call)
    }

    /// `- name: service.restart`, with the arguments beside it.
    pub fn from_name(cx: &Context, name: &str, given: &Dict) -> Result<Self> {
        let function = match (cx.provider(Callable::Function, name), cx.registry.function(name)) {
            (Provider::BuiltIn, Some(function)) => function,
            (Provider::Extension, _) => return Self::of_extension(name, given),
            (Provider::Nobody(Some(reason)), _) => fail!("Module function {name} is not available. {reason}"),
            _ => fail!("Module function {name} is not available"),
        };
        let (signature, unread) = ((function.signature)(), given.shallow_copy());
        let mut call = Self { label: name.to_owned(), args: Vec::new(), kwargs: Dict::new() };
        if let Some(kwargs) = unread.remove("kwargs") {
            call.kwargs.extend(convert::<Dict>("kwargs", &kwargs)?.iter());
        }
        let mut missing = Vec::new();
        // What comes before a list of positional arguments has to be positional too.
        let list_at = signature.parameters.iter().position(Parameter::is_variadic);
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let found = parameter.names.iter().find_map(|name| Some((*name, take(cx, &unread, name)?)));
            match found {
                Some((name, list)) if list_at == Some(index) => call.args.extend(convert::<Vec<Value>>(name, &list)?),
                Some((_, value)) if list_at > Some(index) && call.args.len() == index => call.args.push(value),
                Some((name, value)) => call.kwargs.extend([(name.into(), value)]),
                None if parameter.required && !parameter.names.iter().any(|name| call.kwargs.contains(name)) => {
                    missing.extend(parameter.names.first().map(|name| spelling(name)));
                }
                None => {}
            }
        }
        if !missing.is_empty() {
            fail!("The following arguments are missing: {}", missing.join(" "));
        }
        for (key, value) in unread.iter() {
            let key = key.to_string();
            if signature.unsupported.contains(&key.as_str()) {
                call.kwargs.insert(key, value);
            } else if !signature.no_effect.contains(&key.as_str()) {
                cx.warn(format!("'{key}' is not an argument of {name} and has no effect."));
            }
        }
        Ok(call)
    }

    /// Its parameters are not known here, so it gets all that is given.
    fn of_extension(name: &str, given: &Dict) -> Result<Self> {
        let mut call = Self { label: name.to_owned(), args: Vec::new(), kwargs: Dict::new() };
        for (key, value) in given.iter() {
            match key.to_string().as_str() {
                "args" => call.args = convert("args", &value)?,
                "kwargs" => call.kwargs.extend(convert::<Dict>("kwargs", &value)?.iter()),
                key => {
                    _ = call
                        .kwargs
                        .insert(key.strip_prefix("m_").filter(|it| RESERVED.contains(it)).unwrap_or(key), value)
                }
            }
        }
        Ok(call)
    }
}

fn spelling(parameter: &str) -> String {
    if RESERVED.contains(&parameter) { format!("m_{parameter}") } else { parameter.to_owned() }
}

/// An argument that `onlyif` or `unless` also reads, such as `cwd`, is found only on the step.
fn take(cx: &Context, unread: &Dict, parameter: &str) -> Option<Value> {
    let key = spelling(parameter);
    unread.remove(&key).or_else(|| cx.frame()?.step.args.get(&key).filter(|_| key != "kwargs"))
}
