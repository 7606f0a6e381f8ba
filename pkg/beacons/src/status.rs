//! `status`: what the `status.*` functions say, at each look.

use zester_state::prelude::*;

use crate::{Beacon, Definition};

const USUAL: [&str; 5] = ["loadavg", "cpustats", "meminfo", "vmstats", "time"];

/// Each function with the fields to keep.
struct Status(Vec<(String, Vec<Value>)>);

pub fn beacon(definition: &Definition) -> Result<Box<dyn Beacon>> {
    let fields = |(function, fields): (String, Value)| (function, fields.to_vec().unwrap_or_else(|| vec![fields]));
    let chosen: Vec<_> = definition.take_all().map(fields).collect();
    let usual = || USUAL.into_iter().map(|function| (function.to_owned(), vec!["all".into()])).collect();
    Ok(Box::new(Status(if chosen.is_empty() { usual() } else { chosen })))
}

fn kept(answer: Value, fields: &[Value]) -> Value {
    if fields.iter().any(|field| *field == "all") {
        return answer;
    }
    let field =
        |name: &Value| answer.traverse(&name.to_text(), "").map(|value| (name.clone(), value)).ok_or(name.clone());
    match fields.iter().map(field).collect::<std::result::Result<Dict, _>>() {
        Ok(fields) => fields.into(),
        Err(missing) => format!("Status beacon is incorrectly configured: '{missing}'").into(),
    }
}

impl Beacon for Status {
    fn look(&mut self, cx: &Scope) -> Result<Vec<Dict>> {
        let ask = |(function, fields): &(String, Vec<Value>)| {
            Ok((
                function.clone(),
                kept(cx.call_as_module(&format!("status.{function}"), Vec::new(), &Dict::new())?, fields),
            ))
        };
        let tag = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string();
        Ok(vec![dict! { "tag" => tag, "data" => self.0.iter().map(ask).collect::<Result<Dict>>()? }])
    }
}
