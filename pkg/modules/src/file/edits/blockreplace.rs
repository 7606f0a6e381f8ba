use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

use super::texts::Sourced;
use super::{Keeper, Suffix};
use crate::file::accumulated;
use zester_kit::edit::{TextFile, close_last_line};
use zester_kit::files::path;
use zester_kit::files::work::Work;

/// Keeps the lines between two markers in a file.
#[derive(Params)]
pub struct BlockReplace {
    /// The file's absolute path.
    #[param(alias = "path")]
    name: String,
    /// Text of the line that opens the block.
    #[param(default = "#-- start managed zone --")]
    marker_start: String,
    /// Text of the line that closes the block.
    #[param(default = "#-- end managed zone --")]
    marker_end: String,
    /// The block's content. Accumulated text and sources follow it.
    #[param(default)]
    content: String,
    #[param(flatten)]
    sourced: Sourced,
    /// If there is no block, add one at the end.
    #[param(default)]
    append_if_not_found: bool,
    /// If there is no block, add one at the start.
    #[param(default)]
    prepend_if_not_found: bool,
    /// If there is no block, add one before the first line that matches this regular expression.
    insert_before_match: Option<String>,
    /// If there is no block, add one after the first line that matches this regular expression.
    insert_after_match: Option<String>,
    /// Keep the old content under the file's name with this suffix.
    #[param(default = ".bak")]
    backup: Suffix,
    /// Show the diff.
    #[param(default = true)]
    show_changes: bool,
    /// Add a newline after the content. By default one is added only if it lacks one.
    append_newline: Option<bool>,
}

impl BlockReplace {
    fn content(&self, cx: &Context, file: &TextFile) -> Result<String> {
        let mut content = self.content.clone();
        for text in accumulated::for_block(cx, &file.path) {
            content.extend([if content.is_empty() { "" } else { "\n" }, &text.to_string()]);
        }
        content.extend(self.sourced.texts(cx)?);
        if self.append_newline.unwrap_or(!content.ends_with('\n')) {
            content.push('\n');
        }
        Ok(content.replace("\r\n", "\n"))
    }

    /// `None` if the file has no block.
    fn refilled(&self, text: &str, content: &str, ending: &str) -> Result<Option<String>> {
        let (mut out, mut is_inside, mut is_found) = (String::new(), false, false);
        for line in text.split_inclusive('\n') {
            // Either marker may be part of the other.
            let opens = line.contains(&self.marker_start);
            let closes = line.find(&self.marker_end).filter(|_| !opens || self.marker_end.contains(&self.marker_start));
            match closes.filter(|_| is_inside) {
                Some(at) => {
                    out.extend([content, line[at..].trim_end_matches(['\r', '\n']), ending]);
                    (is_inside, is_found) = (false, true);
                }
                None if is_inside && !opens => {}
                None => {
                    out.push_str(line);
                    is_inside = opens;
                }
            }
        }
        if is_inside {
            fail!("Unterminated marked block. End of file reached before marker_end.");
        }
        Ok(is_found.then_some(out))
    }

    /// How many bytes come before a new block.
    fn place(&self, text: &str) -> Result<Option<usize>> {
        let given = |pattern: &'_ Option<String>| pattern.clone().filter(|pattern| !pattern.is_empty());
        let Some(pattern) = given(&self.insert_before_match).or(given(&self.insert_after_match)) else {
            return Ok(self.prepend_if_not_found.then_some(0).or(self.append_if_not_found.then_some(text.len())));
        };
        let (regex, mut offset) = (Regex::new(&pattern, Flags::default())?, 0);
        for line in text.split_inclusive('\n') {
            if regex.search(line)?.is_some() {
                return Ok(Some(if given(&self.insert_before_match).is_some() { offset } else { offset + line.len() }));
            }
            offset += line.len();
        }
        Ok(None)
    }

    fn edited(&self, text: &str, content: &str) -> Result<String> {
        let matches = [&self.insert_before_match, &self.insert_after_match]
            .map(|it| it.as_ref().is_some_and(|it| !it.is_empty()));
        if [self.append_if_not_found, self.prepend_if_not_found].iter().chain(&matches).filter(|it| **it).count() > 1 {
            fail!(
                "Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is \
                 permitted"
            );
        }
        let ending = if text.split('\n').next().is_some_and(|first| first.ends_with('\r')) { "\r\n" } else { "\n" };
        let content = content.replace('\n', ending);
        let [start, end] = [&self.marker_start, &self.marker_end].map(|marker| marker.trim_end_matches(['\r', '\n']));
        let block = [start, ending, &content, end, ending].concat();
        if self.refilled(&block, &content, ending).ok().flatten().is_none_or(|again| again != block) {
            fail!("The block could not be found again: its content holds a marker, or a marker is several lines.");
        }
        if let Some(refilled) = self.refilled(text, &content, ending)? {
            return Ok(refilled);
        }
        let Some((before, after)) = self.place(text)?.and_then(|offset| text.split_at_checked(offset)) else {
            fail!("Cannot edit marked block. Markers were not found in file.")
        };
        let mut out = before.to_owned();
        close_last_line(&mut out);
        out.extend([&block, after]);
        Ok(out)
    }
}

impl State for BlockReplace {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        if self.marker_start.is_empty() || self.marker_end.is_empty() {
            fail!("marker_start and marker_end cannot be empty");
        }
        let file = TextFile::foreseen(cx, &path::absolute(cx, &self.name)?, None)?;
        if !file.exists {
            return super::not_found(cx, &file);
        }
        let text = self.edited(&file.text, &self.content(cx, &file)?);
        let text = text.map_err(|error| error.context("Encountered error managing block"))?;
        let mut work = super::rewrite(cx, &file, &text, self.show_changes)?;
        work.iter_mut().for_each(|work| self.backup.back_up(&file, &file.path, Keeper::Owner, work));
        Ok(super::conclude(work))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
