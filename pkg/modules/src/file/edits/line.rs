use zester_host::files::Links;
use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

use super::{Keeper, Suffix};
use zester_kit::edit::TextFile;
use zester_kit::files::access::{Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};

choices!(
    enum Operation {
        Ensure = "ensure",
        Replace = "replace",
        Delete = "delete",
        Absent = "absent",
        Insert = "insert",
    }
);
choices!(
    enum Location {
        Start = "start",
        End = "end",
    }
);

/// Inserts, replaces or deletes one line of a file.
#[derive(Params)]
pub struct Line {
    /// The file's absolute path.
    #[param(alias = "path")]
    name: String,
    /// The line.
    content: Option<String>,
    /// The line to replace or delete: part of it, or a regular expression. By default it is `content`.
    r#match: Option<String>,
    /// What to do. `ensure` adds the line unless it is in its place, and `absent` is `delete`.
    mode: Operation,
    /// Insert at the file's start or end, on every run.
    location: Option<Location>,
    /// Put the line before the one line that matches this.
    before: Option<String>,
    /// Put the line after the one line that matches this.
    after: Option<String>,
    /// Show the diff.
    #[param(default = true)]
    show_changes: bool,
    /// Keep the old content under the file's name with the time added.
    #[param(default = "")]
    backup: Suffix,
    /// Succeed if the file is missing.
    #[param(default)]
    quiet: bool,
    /// Indent the line as its neighbour is.
    #[param(default = true)]
    indent: bool,
    /// Create the file if it is missing.
    #[param(default)]
    create: bool,
    #[param(flatten)]
    owners: Owners,
    /// The file's mode.
    file_mode: Option<Permissions>,
}

/// The indexes of the lines that hold `wanted`, or that match it as a regular expression.
fn find(lines: &[&str], wanted: Option<&String>) -> Result<Vec<usize>> {
    let Some(wanted) = wanted.filter(|wanted| !wanted.is_empty()) else { return Ok(Vec::new()) };
    let regex = Regex::new(wanted, Flags { dot_all: true, ..Flags::default() }).ok();
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if line.contains(wanted) || regex.as_ref().map(|regex| regex.search(line)).transpose()?.flatten().is_some() {
            found.push(index);
        }
    }
    Ok(found)
}

fn anchor(lines: &[&str], wanted: Option<&String>, argument: &str) -> Result<Option<usize>> {
    match find(lines, wanted)?[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        _ => fail!("Found more than expected occurrences in \"{argument}\" expression"),
    }
}

fn bare(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// Whether the lines from `start` on are those of `content`, which may be several.
fn has_at(lines: &[&str], start: Option<usize>, content: &str, any_indentation: bool) -> bool {
    let is_same =
        |line: &str, wanted: &str| bare(line) == bare(wanted) || (any_indentation && line.trim() == wanted.trim());
    let mut wanted = bare(content).split('\n').enumerate();
    start
        .is_some_and(|start| wanted.all(|(at, wanted)| lines.get(start + at).is_some_and(|line| is_same(line, wanted))))
}

fn height(content: &str) -> usize {
    bare(content).split('\n').count()
}

/// The lines from `at` to `until` give way to one that is indented like the line `model`.
struct Splice {
    at: usize,
    until: usize,
    model: Option<usize>,
}

fn insertion(at: usize, model: Option<usize>) -> Option<Splice> {
    Some(Splice { at, until: at, model })
}

impl Line {
    fn matching(&self, lines: &[&str]) -> Result<Option<usize>> {
        let has_anchor = self.before.is_some() || self.after.is_some();
        let wanted =
            self.r#match.as_ref().filter(|it| !it.is_empty()).or(self.content.as_ref().filter(|_| !has_anchor));
        Ok(find(lines, wanted)?.first().copied())
    }

    fn insert(&self, lines: &[&str], content: &str) -> Result<Option<Splice>> {
        match self.location {
            Some(Location::Start) => return Ok(insertion(0, None)),
            Some(Location::End) => return Ok(insertion(lines.len(), lines.len().checked_sub(1))),
            None => {}
        }
        let is_at = |start| has_at(lines, start, content, false);
        Ok(match (anchor(lines, self.after.as_ref(), "after")?, anchor(lines, self.before.as_ref(), "before")?) {
            (Some(_), Some(before)) => insertion(before, Some(before)),
            (Some(after), None) => insertion(after + 1, Some(after)).filter(|_| !is_at(Some(after + 1))),
            (None, Some(before)) => {
                insertion(before, Some(before)).filter(|_| !is_at(before.checked_sub(height(content))))
            }
            _ if self.before.is_some() || self.after.is_some() => fail!("Neither before or after was found in file"),
            _ => fail!("On insert either \"location\" or \"before/after\" conditions are required."),
        })
    }

    fn ensure(&self, lines: &[&str], content: &str) -> Result<Option<Splice>> {
        let is_at = |start| has_at(lines, start, content, self.indent);
        Ok(match (anchor(lines, self.after.as_ref(), "after")?, anchor(lines, self.before.as_ref(), "before")?) {
            (Some(after), Some(before)) => match lines.get(after + 1..before) {
                Some([] | [_]) => Some(Splice { at: after + 1, until: before, model: Some(after) }),
                Some(between) if (0..between.len()).any(|at| has_at(between, Some(at), content, self.indent)) => None,
                _ => fail!("Found more than one line between boundaries \"before\" and \"after\"."),
            },
            (Some(after), None) => insertion(after + 1, Some(after)).filter(|_| !is_at(Some(after + 1))),
            (None, Some(before)) => {
                insertion(before, before.checked_sub(1)).filter(|_| !is_at(before.checked_sub(height(content))))
            }
            (None, None) => {
                fail!("Wrong conditions? Unable to ensure line without knowing where to put it before and/or after.")
            }
        })
    }

    fn edited(&self, text: &str) -> Result<String> {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let (splice, content) = match (self.mode, &self.content) {
            (Operation::Delete | Operation::Absent, _) => {
                let unwanted = self.matching(&lines)?.and_then(|index| lines.get(index));
                return Ok(lines.iter().filter(|line| Some(*line) != unwanted).copied().collect());
            }
            (_, None) => fail!("Content can only be empty if mode is ['delete']"),
            (Operation::Insert, Some(content)) => (self.insert(&lines, content)?, content),
            (Operation::Ensure, Some(content)) => (self.ensure(&lines, content)?, content),
            (Operation::Replace, Some(content)) => {
                (self.matching(&lines)?.map(|at| Splice { at, until: at + 1, model: Some(at) }), content)
            }
        };
        Ok(splice.map_or_else(|| text.to_owned(), |splice| self.spliced(&lines, &splice, content)))
    }

    /// A file that lacks its final newline goes on lacking it.
    fn spliced(&self, lines: &[&str], splice: &Splice, content: &str) -> String {
        let neighbour = lines.get(splice.at.saturating_sub(1));
        let ending = if neighbour.is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
        let mut text: String = lines.iter().take(splice.at).copied().collect();
        zester_kit::edit::close_last_line(&mut text);
        let model = splice.model.and_then(|index| lines.get(index)).filter(|_| self.indent);
        text.extend(model.into_iter().flat_map(|line| line.chars().take_while(|it| matches!(it, ' ' | '\t'))));
        let content = if model.is_some() { content.trim_start() } else { content };
        let stays_open = splice.until >= lines.len() && lines.last().is_some_and(|last| !last.ends_with('\n'));
        if content.ends_with('\n') || stays_open {
            text.push_str(content);
        } else {
            text.extend([content.trim_end(), ending]);
        }
        text.extend(lines.iter().skip(splice.until).copied());
        text
    }
}

impl State for Line {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let file = TextFile::foreseen(cx, &path::absolute(cx, &self.name)?, None)?;
        if !file.exists && !self.create {
            return if self.quiet { Ok(super::conclude(None)) } else { super::not_found(cx, &file) };
        }
        let access = self.owners.resolve(cx, self.file_mode)?;
        file.stat.inspect(|found| access.note(cx, found));
        let Some(mut work) = super::rewrite(cx, &file, &self.edited(&file.text)?, self.show_changes)? else {
            return Ok(super::conclude(file.stat.and_then(|found| access.enforce(&file.path, &found, Links::Follow))));
        };
        if let Some(Action::Write { attributes, .. }) = work.actions.last_mut() {
            *attributes = access.attributes();
        }
        work.changes.extend(file.stat.iter().flat_map(|found| access.differences(found)));
        work.need_parent(cx, &file.path, None, |_| format!("{}: file not found", file.path.display()))?;
        if self.backup.0.is_some() && file.stat.is_some() {
            let stamp = Suffix(Some(jiff::Zoned::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string()));
            stamp.back_up(&file, &super::real_path(cx, &file)?, Keeper::Zester, &mut work);
        }
        Ok(super::conclude(Some(work)))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
