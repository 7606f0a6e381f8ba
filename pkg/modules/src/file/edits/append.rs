use std::collections::HashMap;

use zester_host::files::Attributes;
use zester_state::prelude::*;

use super::texts::Sourced;
use crate::file::contents;
use zester_kit::edit::{TextFile, close_last_line, split_lines};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Body, Work};

/// What `file.append` and `file.prepend` share.
#[derive(Params)]
struct Addition {
    /// The file's absolute path. It is created if it is missing.
    #[param(alias = "path")]
    name: String,
    /// The text, or a list of texts. Each is added whole unless the file has it already.
    text: Option<Value>,
    /// Make missing directories above the file.
    #[param(default)]
    makedirs: bool,
    #[param(flatten)]
    sourced: Sourced,
    /// Show the diff.
    #[param(default = true)]
    show_changes: bool,
}

/// Adds text to the end of a file, unless it is there already.
#[derive(Params)]
pub struct Append {
    #[param(flatten)]
    addition: Addition,
    /// Count text as present whatever its spacing.
    #[param(default = true)]
    ignore_whitespace: bool,
}

/// Adds text to the start of a file, unless it is there already.
#[derive(Params)]
pub struct Prepend {
    #[param(flatten)]
    addition: Addition,
    /// Count the text as present only if the file starts with it.
    #[param(default)]
    header: bool,
}

/// Whether some run of whole lines has the words of `piece`, with any spacing.
fn has_loosely(text: &str, piece: &str) -> bool {
    let mut rest = text;
    if piece.trim().is_empty() {
        return text.split('\n').any(|line| line.trim().is_empty());
    }
    text.split_inclusive('\n').any(|line| {
        let from_here = rest;
        rest = &rest[line.len()..];
        let after = || piece.split_whitespace().try_fold(from_here, |left, word| left.trim_start().strip_prefix(word));
        !line.trim().is_empty() && after().is_some_and(|after| after.split('\n').next().unwrap_or("").trim().is_empty())
    })
}

/// The pieces that the text does not have loosely. One pass rules out most of those that it has.
fn lacking<'a>(text: &str, pieces: &'a [String]) -> Vec<&'a String> {
    let unspaced = |text: &str| text.split_whitespace().collect::<String>();
    let first_line = |piece: &String| unspaced(piece.trim_start().split('\n').next().unwrap_or_default());
    let mut starts: HashMap<_, _> = pieces.iter().map(|piece| (first_line(piece), None)).collect();
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if let Some(start) = starts.get_mut(&unspaced(line)) {
            start.get_or_insert(offset);
        }
        offset += line.len();
    }
    let is_present = |piece: &String| {
        let start = starts.get(&first_line(piece)).copied().flatten();
        start.is_some_and(|start| has_loosely(&text[start..], piece)) || has_loosely(text, piece)
    };
    pieces.iter().filter(|piece| !is_present(piece)).collect()
}

impl Addition {
    fn read(&self, cx: &Context) -> Result<(TextFile, Vec<String>)> {
        let file = TextFile::foreseen(cx, &path::absolute(cx, &self.name)?, None)?;
        match (self.sourced.texts(cx)?, &self.text) {
            (texts, _) if !texts.is_empty() => Ok((file, texts)),
            (_, Some(text)) => Ok((file, contents::pieces(text)?)),
            (_, None) => fail!("No text found to add. Give text, source or sources."),
        }
    }

    fn conclude(&self, cx: &Context, file: &TextFile, text: &str, appends: bool, done: String) -> Result<Check<Work>> {
        let name = file.path.display();
        let Some(mut work) = super::rewrite(cx, file, text, self.show_changes)? else {
            return Ok(Check::holds(format!("File {name} is in correct state")));
        };
        if let [Action::Write { path, body: Body::Bytes(whole), .. }] = &work.actions[..]
            && appends
            && file.stat.is_some()
        {
            work.actions = vec![Action::Append { path: path.clone(), whole: whole.clone(), kept: file.length }];
        }
        work.need_parent(cx, &file.path, self.makedirs.then(Attributes::default), |_| {
            format!("{name}: file not found")
        })?;
        Ok(work.proposed(format!("File {name} is set to be updated"), done))
    }
}

impl State for Append {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let (file, pieces) = self.addition.read(cx)?;
        let has_exactly = |piece: &str| file.text.contains(&split_lines(piece).collect::<Vec<_>>().join("\n"));
        let missing = match self.ignore_whitespace {
            true => lacking(&file.text, &pieces),
            false => pieces.iter().filter(|piece| !has_exactly(piece)).collect(),
        };
        let lines: Vec<_> = missing.into_iter().flat_map(|piece| split_lines(piece)).collect();
        let mut text = file.text.clone();
        for line in &lines {
            close_last_line(&mut text);
            text.extend([line, "\n"]);
        }
        self.addition.conclude(cx, &file, &text, true, format!("Appended {} lines", lines.len()))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}

impl State for Prepend {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let (file, pieces) = self.addition.read(cx)?;
        let missing = if self.header { pieces.iter().collect() } else { lacking(&file.text, &pieces) };
        let mut lines: Vec<_> = missing.into_iter().flat_map(|piece| split_lines(piece)).collect();
        if self.header && file.text.lines().take(lines.len()).eq(lines.iter().copied()) {
            lines.clear();
        }
        let text: String = lines.iter().flat_map(|line| [line, "\n"]).chain([file.text.as_str()]).collect();
        self.addition.conclude(cx, &file, &text, false, format!("Prepended {} lines", lines.len()))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
