//! Events out, as a stream, and events in, by webhook.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, COOKIE};
use axum::response::{IntoResponse, Response};
use tokio::sync::mpsc::{Sender, channel};
use zester_value::{Dict, dict};
use zester_wire::operator::{HOOK_TAG, Notice, Operator};

use crate::Api;
use crate::exchange::{Asked, Refusal, TOKEN_HEADER, as_json};
use crate::routes::below;

/// A comment this often finds out a client that has gone.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub fn stream(api: &Api, asked: &Asked) -> Result<Response, Refusal> {
    if asked.parts.uri.query().is_some() {
        return Err(Refusal::invalid(
            "The token goes in the header X-Auth-Token or the cookie: a query ends up in logs.",
        ));
    }
    let mut master = api.connect_as(asked.session()?)?;
    let full = |_| Refusal(StatusCode::SERVICE_UNAVAILABLE, "There are too many event streams.".into());
    let (place, (lines, mut outbox)) = (api.streams.clone().try_acquire_owned().map_err(full)?, channel(64));
    master.watch_events()?;
    tokio::task::spawn_blocking(move || (relay(master, &lines), place));
    let lines = futures_util::stream::poll_fn(move |cx| outbox.poll_recv(cx).map(|line| line.map(Ok::<_, Infallible>)));
    Ok(([(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")], Body::from_stream(lines)).into_response())
}

/// Until either side goes. The master does when the token ends.
fn relay(mut master: Operator, lines: &Sender<String>) -> Option<()> {
    lines.blocking_send("retry: 400\n".into()).ok()?;
    let mut quiet_since = Instant::now();
    while !lines.is_closed() {
        let text = match master.next_notice(Duration::from_secs(1)).ok()? {
            Some(Notice::Event(event)) => {
                format!(
                    "tag: {}\ndata: {}\n\n",
                    event.tag,
                    as_json(&dict! { "tag" => &event.tag, "data" => event.data }.into())
                )
            }
            _ if quiet_since.elapsed() > KEEP_ALIVE => ":\n".into(),
            _ => continue,
        };
        lines.blocking_send(text).ok()?;
        quiet_since = Instant::now();
    }
    None
}

/// `X-Hub-Signature`, as reactor files look them up.
fn title_case(name: &str) -> String {
    let word =
        |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest).unwrap_or_default();
    name.split('-').map(word).collect::<Vec<_>>().join("-")
}

pub fn hook(api: &Api, asked: &Asked) -> Result<Response, Refusal> {
    if !api.settings.webhook_disable_auth {
        api.connect_as(asked.session()?)?;
    }
    // Others may read the event, so it must not hold what logs in here.
    let is_ours = |name: &_| {
        name == TOKEN_HEADER || name == COOKIE || (name == AUTHORIZATION && !api.settings.webhook_disable_auth)
    };
    let headers = asked.parts.headers.iter().filter(|(name, _)| !is_ours(*name));
    let headers: Dict = headers
        .map(|(name, it)| (title_case(name.as_str()), String::from_utf8_lossy(it.as_bytes()).into_owned()))
        .collect();
    headers.insert("Remote-Addr", asked.address.to_string());
    let post = Some(asked.data()?).filter(|data| data.is_true()).unwrap_or_else(|| Dict::new().into());
    let rest = below(asked, &api.settings.webhook_url).map(|rest| format!("/{rest}")).unwrap_or_default();
    api.connect()?
        .fire(&format!("{HOOK_TAG}{rest}"), dict! { "body" => &asked.body, "post" => post, "headers" => headers })?;
    asked.answer(dict! { "success" => true })
}
