use std::path::Path;

use zester_host::files::Attributes;
use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

use super::{Keeper, Suffix};
use zester_kit::edit::{Encoding, TextFile, close_last_line};
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};

/// Replaces what a regular expression matches in a file.
#[derive(Params)]
pub struct Replace {
    /// The file's absolute path.
    #[param(alias = "path")]
    name: String,
    #[param(flatten)]
    replacement: Replacement,
}

/// What the state and the function `file.replace` share.
#[derive(Params)]
#[params(no_effect = "bufsize")]
pub struct Replacement {
    /// A regular expression in Python's syntax.
    pattern: String,
    /// What replaces a match. `\1` and `\g<name>` stand for groups.
    repl: String,
    /// How many matches to replace. 0 is all.
    #[param(default)]
    count: usize,
    /// Python's flags, by name or as their sum.
    #[param(default = "MULTILINE")]
    flags: RegexFlags,
    /// If nothing matches, add a line at the end.
    #[param(default)]
    append_if_not_found: bool,
    /// If nothing matches, add a line at the start.
    #[param(default)]
    prepend_if_not_found: bool,
    /// That line. By default it is `repl`.
    not_found_content: Option<String>,
    /// Keep the old content under the file's name with this suffix.
    #[param(default = ".bak")]
    backup: Suffix,
    /// Show the diff.
    #[param(default = true)]
    pub show_changes: bool,
    /// Succeed if the file is missing.
    #[param(default)]
    pub ignore_if_missing: bool,
    /// Take the backslashes in `repl` as they are.
    #[param(default)]
    backslash_literal: bool,
    /// The file's encoding, if not UTF-8.
    encoding: Option<Encoding>,
}

#[derive(Clone, Copy)]
pub struct RegexFlags(pub Flags);

impl FromArg for RegexFlags {
    fn expected() -> String {
        "a list of flags such as IGNORECASE, MULTILINE and DOTALL, or an integer".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let named =
            || Vec::<String>::from_arg(value)?.iter().try_fold(Flags::default(), |all, it| all.with_name(it).ok());
        i64::from_arg(value).map(Flags::from_bits).or_else(named).map(Self)
    }
}

/// Whether `lines` is in `text`, from the start of a line to the end of one.
fn has_lines(text: &str, lines: &str) -> bool {
    let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let mut rests = starts.filter_map(|start| text.get(start..)?.strip_prefix(lines));
    rests.any(|rest| rest.is_empty() || rest.starts_with('\n') || rest.starts_with("\r\n"))
}

impl Replacement {
    pub fn read(&self, cx: &Context, path: &Path) -> Result<TextFile> {
        let file = TextFile::foreseen(cx, path, self.encoding)?;
        let is_about_endings = ["\r", r"\r", r"\x0d", r"\x0D", r"\015"].iter().any(|it| self.pattern.contains(it));
        Ok(if is_about_endings { file.showing_line_endings() } else { file })
    }

    /// Without an encoding Salt matches bytes, so `\w` and its kin know only ASCII.
    pub fn regex(&self) -> Result<Regex> {
        Ok(Regex::new(&self.pattern, Flags { ascii: self.encoding.is_none(), ..self.flags.0 })?)
    }

    fn edited(&self, original: &str) -> Result<String> {
        if self.append_if_not_found && self.prepend_if_not_found {
            fail!("Only one of append and prepend_if_not_found is permitted");
        }
        let template = if self.backslash_literal { self.repl.replace('\\', r"\\") } else { self.repl.clone() };
        let (mut text, count) = self.regex()?.subn(&template, original, self.count)?;
        if count > 0 || !(self.append_if_not_found || self.prepend_if_not_found) {
            return Ok(text);
        }
        let line = self.not_found_content.as_ref().unwrap_or(&self.repl);
        let is_there = match self.flags.0.ignore_case {
            true => has_lines(&original.to_lowercase(), &line.to_lowercase()),
            false => has_lines(original, line),
        };
        match self.append_if_not_found {
            _ if is_there => {}
            true => {
                close_last_line(&mut text);
                text.extend([line, "\n"]);
            }
            false => text.insert_str(0, &format!("{line}\n")),
        }
        Ok(text)
    }

    pub fn plan(&self, cx: &Context, file: &TextFile) -> Result<Option<Work>> {
        let Some(mut work) = super::rewrite(cx, file, &self.edited(&file.text)?, self.show_changes)? else {
            return Ok(None);
        };
        let real = super::real_path(cx, file)?;
        self.backup.back_up(file, &real, Keeper::Zester, &mut work);
        if cx.host.lstat(&file.path)?.is_some_and(|own| own.is_link())
            && let Some((path, target)) =
                self.backup.after(&file.path).zip(self.backup.after(&cx.host.read_link(&file.path)?))
        {
            work.push(Action::Symlink { path, target, attributes: Attributes::default() });
        }
        Ok(Some(work))
    }
}

impl State for Replace {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let file = self.replacement.read(cx, &path::absolute(cx, &self.name)?)?;
        match file.exists {
            true => self.replacement.plan(cx, &file).map(super::conclude),
            false if self.replacement.ignore_if_missing => Ok(super::conclude(None)),
            false => super::not_found(cx, &file),
        }
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
