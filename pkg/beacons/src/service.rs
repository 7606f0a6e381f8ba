//! `service`: whether services are running, at each look or when that changes.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use zester_state::prelude::*;

use crate::definition::option;
use crate::{Beacon, Definition};

struct Service {
    name: String,
    on_change_only: bool,
    tells_at_start: bool,
    /// How long a change has to last before it is told.
    delay: Duration,
    /// Tell only of this state.
    only: Option<bool>,
    /// A file that the service removes when it stops as it should.
    left_by_crash: Option<PathBuf>,
    was_running: Option<bool>,
    untold_since: Option<Instant>,
}

struct Services(Vec<Service>);

pub fn beacon(definition: &Definition) -> Result<Box<dyn Beacon>> {
    let service = |(name, options): (Value, Value)| {
        let options = zester_state::convert::<Option<Dict>>(&name.to_text(), &options)?.unwrap_or_default();
        Ok(Service {
            name: name.to_string(),
            on_change_only: option(&options, "onchangeonly")?.unwrap_or(false),
            tells_at_start: option(&options, "emitatstartup")?.unwrap_or(true),
            delay: option(&options, "delay")?.unwrap_or_default(),
            only: option(&options, "is_running_state")?,
            left_by_crash: option(&options, "uncleanshutdown")?,
            was_running: None,
            untold_since: None,
        })
    };
    Ok(Box::new(Services(definition.require::<Dict>("services")?.iter().map(service).collect::<Result<_>>()?)))
}

impl Service {
    fn is_news(&mut self, is_running: bool, now: Instant) -> bool {
        if self.was_running.replace(is_running).map_or(self.tells_at_start, |was| was != is_running) {
            self.untold_since = Some(now);
        }
        let is_due = self.untold_since.take_if(|since| now.duration_since(*since) >= self.delay).is_some();
        (is_due || !self.on_change_only) && self.only.is_none_or(|only| only == is_running)
    }
}

impl Beacon for Services {
    fn look(&mut self, cx: &Scope) -> Result<Vec<Dict>> {
        let mut events = Vec::new();
        for service in &mut self.0 {
            let is_running = cx.call_as_module("service.status", vec![(&service.name).into()], &Dict::new())?.is_true();
            if service.is_news(is_running, Instant::now()) {
                let status = dict! { "running" => is_running };
                let file = service.left_by_crash.as_ref().filter(|_| !is_running);
                status.extend(file.map(|file| ("uncleanshutdown".into(), file.exists().into())));
                events.push(dict! { &service.name => status, "service_name" => &service.name, "tag" => &service.name });
            }
        }
        Ok(events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_told_once_it_has_lasted_for_the_delay() {
        let told = |tells_at_start, delay, only| {
            let (name, delay, start) = (String::new(), Duration::from_secs(delay), Instant::now());
            let (left_by_crash, was_running, untold_since) = Default::default();
            let mut service = Service {
                name,
                on_change_only: true,
                tells_at_start,
                delay,
                only,
                left_by_crash,
                was_running,
                untold_since,
            };
            let looks = (0..).zip([true, true, false, false, false, true, false]);
            let news = looks.filter(|(second, runs)| service.is_news(*runs, start + Duration::from_secs(*second)));
            news.map(|(second, _)| second).collect::<Vec<_>>()
        };
        assert_eq!(told(true, 0, None), [0, 2, 5, 6]);
        assert_eq!(told(false, 2, None), [4]);
        assert_eq!(told(true, 0, Some(false)), [2, 6]);
    }
}
