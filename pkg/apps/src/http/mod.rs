//! Asking a web server, and waiting for the right answer.

mod answer;
mod request;
mod states;

use std::time::{Duration, Instant};

use zester_state::prelude::*;

use answer::{Extras, Reading};
use request::Sending;

pub const FAMILY: Family = Family {
    states: &[state::<states::Query>("http.query"), state::<states::Wait>("http.wait_for_successful_query")],
    functions: &[QUERY, WAIT_FOR_SUCCESSFUL_QUERY],
    ..Family::EMPTY
};

const USUAL_WAIT: Duration = Duration::from_secs(300);
const USUAL_INTERVAL: Duration = Duration::from_millis(500);

/// The first outcome that `is_good`, or the last one once the time is up.
fn repeat<T>(
    most: Duration,
    interval: Duration,
    attempt: impl Fn() -> Result<T>,
    is_good: impl Fn(&T) -> bool,
) -> Result<T> {
    let started = Instant::now();
    loop {
        let outcome = attempt()?;
        match most.checked_sub(started.elapsed()).filter(|_| !is_good(&outcome)) {
            Some(left) => std::thread::sleep(interval.min(left)),
            None => return Ok(outcome),
        }
    }
}

/// Sends a request, and gives the `body`. A failure, or a status from 300 on, is returned under `error`.
#[function("http.query", lenient)]
fn query(
    cx: &Scope,
    url: String,
    /// Also give the body as data, under `dict`.
    #[param(default)]
    decode: bool,
    #[param(flatten)] sending: Sending,
    #[param(flatten)] reading: Reading,
    /// Also give the `status`.
    #[param(default)]
    status: bool,
) -> Result<Dict> {
    reading.answer(cx, sending.prepare(cx, &url)?.send(cx), Extras { decode, status })
}

/// As `http.query`, again and again until there is no `error`.
#[function("http.wait_for_successful_query", lenient)]
#[expect(clippy::too_many_arguments, reason = "they are those of `http.query`, and two more")]
fn wait_for_successful_query(
    cx: &Scope,
    url: String,
    /// How long to try.
    #[param(default = USUAL_WAIT)]
    wait_for: Duration,
    /// The pause between tries.
    #[param(default = USUAL_INTERVAL)]
    request_interval: Duration,
    #[param(default)] decode: bool,
    #[param(flatten)] sending: Sending,
    #[param(flatten)] reading: Reading,
    #[param(default)] status: bool,
) -> Result<Dict> {
    let prepared = sending.prepare(cx, &url)?;
    repeat(
        wait_for,
        request_interval,
        || reading.answer(cx, prepared.send(cx), Extras { decode, status }),
        |it| !it.contains("error"),
    )
}
