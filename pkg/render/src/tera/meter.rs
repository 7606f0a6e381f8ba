//! Bounds on a Tera template's work. Tera has no hook for that, so its costly places are sent through a filter.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use tera::{Kwargs, State, Tera, TeraResult, Value};

use crate::limits::{MAX_ITEMS, MAX_TEXT_BYTES};

/// Each closes a bracket that was opened before the expression.
const AFTER_VALUE: &str = ") | zester_meter(each=1) ";
const AFTER_LOOP_TARGET: &str = ") | zester_meter(each=10) ";
const COMPONENT_CALL: &str = "%}{% set zester_meter = [0] | zester_meter(each=50) ";

/// Gives `tera` the filter that [`metered`] text uses.
pub fn install(tera: &mut Tera, max_steps: u64) {
    let spent = AtomicU64::new(0);
    tera.register_filter("zester_meter", move |value: Value, kwargs: Kwargs, _: &State| -> TeraResult<Value> {
        let (each, length) = (kwargs.must_get::<u64>("each")?, value.len().unwrap_or(0));
        let (limit, weight) =
            if value.is_string() && each == 1 { (MAX_TEXT_BYTES, length / 64) } else { (MAX_ITEMS, length) };
        let cost = each.saturating_mul(weight as u64);
        if length > limit {
            return Err(tera::Error::message(format!("the template builds a value longer than {limit}")));
        }
        if spent.fetch_add(cost, Ordering::Relaxed).saturating_add(cost) > max_steps {
            return Err(tera::Error::message(format!("the template does more than {max_steps} steps of work")));
        }
        Ok(value)
    });
}

/// The same template, line for line, with every loop, assignment, `range` and component metered.
pub fn metered(mut text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some(start) = text.find('{') {
        copy(&mut text, start, &mut out);
        let length = match text.get(..2) {
            Some("{#") => text.find("#}").map_or(text.len(), |end| end + 2),
            Some("{%") if tag_name(text) == "raw" => {
                text.match_indices("{%").map(|(at, _)| at).find(|at| tag_name(&text[*at..]) == "endraw").unwrap_or(2)
            }
            Some("{%" | "{{") => {
                text = meter_tag(text, &mut out);
                0
            }
            _ => 1,
        };
        copy(&mut text, length, &mut out);
    }
    out + text
}

fn copy(text: &mut &str, length: usize, out: &mut String) {
    let (head, rest) = text.split_at_checked(length).unwrap_or((text, ""));
    out.push_str(head);
    *text = rest;
}

fn word(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default()
}

fn tag_name(tag: &str) -> &str {
    tag.strip_prefix("{%").map_or("", |inside| word(inside.trim_start_matches('-').trim_start()))
}

/// A word, a string or one character.
fn token(text: &str) -> &str {
    let mut letters = text.char_indices();
    let Some((_, first)) = letters.next() else { return "" };
    if !"'\"`".contains(first) {
        return &text[..word(text).len().max(first.len_utf8())];
    }
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => _ = letters.next(),
            _ if letter == first => return &text[..=at],
            _ => {}
        }
    }
    text
}

/// The tag itself, or a bracket in it.
#[derive(Default)]
struct Level {
    awaits_in: bool,
    /// What ends the metered expression that is open at this level.
    closing: Option<&'static str>,
    is_range: bool,
}

/// Copies the tag that `text` begins with, and returns what follows it.
fn meter_tag<'a>(mut text: &'a str, out: &mut String) -> &'a str {
    let (name, end) = (tag_name(text), if text.starts_with("{%") { "%}" } else { "}}" });
    copy(&mut text, 2, out);
    let (mut level, mut outer, mut previous, mut opens_range) = (Level::default(), Vec::new(), "", false);
    while !text.is_empty() {
        if outer.is_empty() && text.strip_prefix('-').unwrap_or(text).starts_with(end) {
            break;
        }
        let token = token(text);
        text = &text[token.len()..];
        let (mut before, mut after) = ("", "");
        match token {
            _ if previous == "." => {}
            "for" => level.awaits_in = true,
            "in" if std::mem::take(&mut level.awaits_in) => (after, level.closing) = (" (", Some(AFTER_LOOP_TARGET)),
            "=" if outer.is_empty() && level.closing.is_none() && matches!(name, "set" | "set_global") => {
                (after, level.closing) = (" (", Some(AFTER_VALUE));
            }
            "if" if !outer.is_empty() => before = level.closing.take().unwrap_or_default(),
            "range" if text.trim_start().starts_with('(') => (before, opens_range) = ("((", true),
            _ => {}
        }
        match token {
            "(" | "[" | "{" => {
                let inner = Level { is_range: std::mem::take(&mut opens_range), ..Level::default() };
                outer.push(std::mem::replace(&mut level, inner));
            }
            ")" | "]" | "}" => {
                let closed = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                before = closed.closing.unwrap_or_default();
                after = if closed.is_range { ") | zester_meter(each=1))" } else { "" };
            }
            _ => {}
        }
        out.extend([before, token, after]);
        previous = if token.trim().is_empty() { previous } else { token };
    }
    out.push_str(level.closing.unwrap_or(if name == "component" { COMPONENT_CALL } else { "" }));
    text
}

/// Output that refuses to grow without end.
#[derive(Default)]
pub struct Bounded(pub Vec<u8>);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_TEXT_BYTES {
            return Err(io::Error::other(format!(
                "the template builds more than {} MiB of text",
                MAX_TEXT_BYTES >> 20
            )));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
