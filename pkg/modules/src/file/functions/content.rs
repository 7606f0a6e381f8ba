//! Questions about what a file holds.

use zester_host::process::{Command, split_words};
use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

use super::expanded;
use crate::file::edits::RegexFlags;
use zester_kit::edit::TextFile;

fn text_if_present(cx: &Context, path: &str) -> Result<Option<String>> {
    let bytes = cx.host.read_if_present(expanded(cx, path)?)?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// A file's content.
#[function("file.read")]
fn read(cx: &Context, path: String, #[param(default)] binary: bool) -> Result<Value> {
    let bytes = cx.host.read(expanded(cx, &path)?)?;
    if binary {
        return Ok(Value::bytes(bytes));
    }
    Ok(String::from_utf8(bytes).map_err(|_| Error::new(format_args!("{path} is not UTF-8. Use binary=True.")))?.into())
}

/// Whether a file holds this text.
#[function("file.contains")]
fn contains(cx: &Context, path: String, text: String) -> Result<bool> {
    Ok(text_if_present(cx, &path)?.is_some_and(|content| content.contains(text.trim())))
}

/// Whether a line of a file matches a regular expression, once the characters of `lchar` are taken off its start.
#[function("file.contains_regex")]
fn contains_regex(cx: &Context, path: String, regex: String, #[param(default)] lchar: String) -> Result<bool> {
    let regex = Regex::new(&regex, Flags::default())?;
    for line in text_if_present(cx, &path)?.unwrap_or_default().split_inclusive('\n') {
        if regex.search(line.trim_start_matches(|letter| lchar.contains(letter)))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a regular expression matches anywhere in a file.
#[function("file.search", no_effect = "bufsize")]
fn search(
    cx: &Context,
    path: String,
    pattern: String,
    #[param(default = "MULTILINE")] flags: RegexFlags,
    #[param(default)] ignore_if_missing: bool,
    #[param(default)] multiline: bool,
) -> Result<bool> {
    let file = TextFile::read(&cx.host, expanded(cx, &path)?)?;
    if file.stat.is_none() && !ignore_if_missing {
        fail!("File not found: {path}");
    }
    let regex = Regex::new(&pattern, Flags { multiline: multiline || flags.0.multiline, ascii: true, ..flags.0 })?;
    let file = if pattern.contains(r"\r") { file.showing_line_endings() } else { file };
    Ok(file.stat.is_some() && regex.search(&file.text)?.is_some())
}

/// Runs `grep` on the files that a glob names, with any further options, and returns its status and output.
#[function("file.grep")]
fn grep(cx: &Context, path: String, pattern: String, #[param(variadic)] opts: Vec<String>) -> Result<Dict> {
    let path = expanded(cx, &path)?;
    let files = Some(zester_kit::files::path::expand_glob(cx, &path))
        .filter(|files| !files.is_empty())
        .unwrap_or_else(|| vec![path]);
    let mut command = Command::new("grep");
    for option in &opts {
        command = command.args(split_words(option)?);
    }
    let output = cx.host.ask(&command.args(["-e", &pattern, "--"]).args(files).only_reading())?;
    Ok(dict! {
        "pid" => output.pid,
        "retcode" => output.retcode(),
        "stdout" => output.stdout.text(),
        "stderr" => output.stderr.text(),
    })
}
