//! The master's events, and the reactor's rules.

use std::io::{self, Write};
use std::time::Duration;

use zester_output::Format;
use zester_pattern::{Flags, Regex, glob};
use zester_state::Function;
use zester_state::prelude::*;
use zester_wire::operator::Notice;

use crate::seat::{master, master_to_change};

pub const RUNNERS: &[Function] = &[ADD, DELETE, LIST, SEND, WATCH];

/// Fires an event on the master.
#[function("event.send")]
fn send(cx: &Scope, tag: String, #[param(default)] data: Dict) -> Result<bool> {
    master_to_change(cx)?.fire(&tag, data)?;
    Ok(true)
}

/// Prints each event whose tag matches a glob or a regular expression, and stops after `count` of them.
#[function("state.event", unsupported = "sock_dir node")]
fn watch(
    cx: &Context,
    #[param(default = "*")] tagmatch: String,
    #[param(default = -1)] mut count: i64,
    #[param(default)] quiet: bool,
    #[param(default)] pretty: bool,
) -> Result<Value> {
    let regex = Regex::new(&format!(r"(?:{tagmatch})\Z"), Flags::default()).ok();
    let is_wanted = |tag: &str| {
        glob::matches(&tagmatch, tag)
            || regex.as_ref().is_some_and(|regex| matches!(regex.match_start(tag), Ok(Some(_))))
    };
    let options = zester_output::Options { indent: Some(if pretty { 4 } else { -1 }), ..Default::default() };
    let mut master = master(cx)?;
    master.watch_events()?;
    while count != 0 {
        let Some(Notice::Event(event)) = master.next_notice(Duration::from_secs(3600))? else { continue };
        if !is_wanted(&event.tag) {
            continue;
        }
        count = count.saturating_sub(1);
        let (tag, data) =
            (zester_output::escape(&event.tag), zester_output::render(&event.data, Format::Json, &options));
        match if quiet { Ok(()) } else { write!(io::stdout(), "{tag}\t{data}") } {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(Value::None)
}

/// The reactor's tags, each with its files.
#[function("reactor.list", no_effect = "saltenv test")]
fn list(cx: &Context) -> Result<Vec<Dict>> {
    Ok(master(cx)?.reactors()?.into_iter().map(|(tag, files)| dict! { tag => files }).collect())
}

/// Has the files react to a tag, until the master restarts.
#[function("reactor.add", no_effect = "saltenv")]
fn add(cx: &Scope, event: String, reactors: Vec<String>) -> Result<Dict> {
    let is_new = master_to_change(cx)?.set_reactor(event, Some(reactors))?;
    Ok(dict! { "status" => is_new, "comment" => if is_new { "Reactor added." } else { "Reactor already exists." } })
}

/// Stops the reactions to a tag, until the master restarts.
#[function("reactor.delete", no_effect = "saltenv")]
fn delete(cx: &Scope, event: String) -> Result<Dict> {
    let existed = master_to_change(cx)?.set_reactor(event, None)?;
    Ok(
        dict! { "status" => existed, "comment" => if existed { "Reactor deleted." } else { "Reactor does not exists." } },
    )
}
