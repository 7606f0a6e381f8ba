//! The master's events as they happen.

use std::io::{self, Write};
use std::time::Duration;

use zester_output::Format;
use zester_pattern::{Flags, Regex, glob};
use zester_wire::operator::Notice;

use super::{Function, Runner};
use crate::common::Failure;

pub const FUNCTIONS: &[Function] = &[Function {
    name: "state.event",
    parameters: &["tagmatch", "count", "quiet", "pretty"],
    about: "Print each event whose tag matches a glob or a regular expression, and stop after `count` of them.",
    run: watch,
}];

fn watch(runner: &mut Runner) -> Result<(), Failure> {
    let pattern = runner.text("tagmatch").unwrap_or("*").to_owned();
    let regex = Regex::new(&format!(r"(?:{pattern})\Z"), Flags::default()).ok();
    let is_wanted = |tag: &str| {
        glob::matches(&pattern, tag)
            || regex.as_ref().is_some_and(|regex| matches!(regex.match_start(tag), Ok(Some(_))))
    };
    let (mut left, is_quiet) = (runner.number::<i64>("count")?.unwrap_or(-1), runner.flag("quiet", false)?);
    let indent = if runner.flag("pretty", false)? { 4 } else { -1 };
    let options = zester_output::Options { indent: Some(indent), ..Default::default() };
    runner.master.watch_events()?;
    while left != 0 {
        let Some(Notice::Event(event)) = runner.master.next_notice(Duration::from_secs(3600))? else { continue };
        if !is_wanted(&event.tag) {
            continue;
        }
        left = left.saturating_sub(1);
        let (tag, data) =
            (zester_output::escape(&event.tag), zester_output::render(&event.data, Format::Json, &options));
        // Unlike the printer, this notices a reader that has gone.
        match if is_quiet { Ok(()) } else { write!(io::stdout(), "{tag}\t{data}") } {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}
