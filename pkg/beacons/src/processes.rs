//! `ps`: an event at each look while a process is running, or is not.

use std::collections::HashSet;

use zester_state::prelude::*;

use crate::{Beacon, Definition};

struct Processes(Dict);

pub fn beacon(definition: &Definition) -> Result<Box<dyn Beacon>> {
    Ok(Box::new(Processes(definition.require("processes")?)))
}

impl Beacon for Processes {
    fn look(&mut self, cx: &Scope) -> Result<Vec<Dict>> {
        let processes = cx.host.processes()?;
        let running: HashSet<_> = processes.iter().filter(|it| it.state() != "Z").map(|it| it.name()).collect();
        let event = |(name, watched): (Value, Value)| {
            let told = match (watched.as_str(), running.contains(&name.to_string())) {
                (Some("running"), true) => Value::from("Running"),
                (Some("running"), false) | (_, true) => return None,
                (Some("stopped"), false) => "Stopped".into(),
                (_, false) => false.into(),
            };
            Some(dict! { name => told })
        };
        Ok(self.0.iter().filter_map(event).collect())
    }
}
