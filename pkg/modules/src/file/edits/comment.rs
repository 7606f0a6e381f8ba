use zester_pattern::{Flags, Regex, escape};
use zester_state::prelude::*;

use super::{Keeper, Suffix};
use zester_kit::edit::TextFile;
use zester_kit::files::path;
use zester_kit::files::work::Work;

/// What `file.comment` and `file.uncomment` share.
#[derive(Params)]
struct Lines {
    /// The file's absolute path.
    #[param(alias = "path")]
    name: String,
    /// A regular expression for the start of the lines, without the comment character.
    regex: String,
    /// What starts a comment.
    #[param(default = "#")]
    char: String,
    /// Keep the old content under the file's name with this suffix.
    #[param(default = ".bak")]
    backup: Suffix,
}

/// Turns the lines that match into comments.
#[derive(Params)]
pub struct Comment {
    #[param(flatten)]
    lines: Lines,
    /// Succeed if no line matches.
    #[param(default)]
    ignore_missing: bool,
}

/// Takes the comment character off the lines that match.
#[derive(Params)]
pub struct Uncomment {
    #[param(flatten)]
    lines: Lines,
}

impl Lines {
    /// The inline flags, such as `(?i)`, and the expression without them and without a leading `^`.
    fn parts(&self) -> (&str, &str) {
        let letters = self.regex.strip_prefix("(?").and_then(|rest| rest.split_once(')')).map(|(letters, _)| letters);
        let letters = letters.filter(|letters| letters.chars().all(|letter| "aiLmsux".contains(letter)));
        let (flags, rest) = self.regex.split_at(letters.map_or(0, |letters| letters.len() + 3));
        (flags, rest.trim_start_matches('^'))
    }

    /// For each line, whether it has `lead` and then the expression. `CHAR` in `lead` is the comment character.
    fn matching(&self, file: &TextFile, lead: &str) -> Result<Vec<bool>> {
        let ((flags, body), lead) = (self.parts(), lead.replace("CHAR", &format!("(?:{})", escape(&self.char))));
        let regex = Regex::new(&format!("{flags}{lead}(?:{body})"), Flags::default())?;
        let lines = file.text.split_inclusive('\n').map(|line| line.trim_end_matches(['\r', '\n']));
        lines.map(|line| Ok(regex.search(line)?.is_some())).collect()
    }

    fn has(&self, file: &TextFile, lead: &str) -> Result<bool> {
        Ok(self.matching(file, lead)?.contains(&true))
    }

    fn change(
        &self,
        cx: &Context,
        file: &TextFile,
        lead: &str,
        done: &str,
        edit: impl Fn(&str) -> String,
    ) -> Result<Check<Work>> {
        let lines = file.text.split_inclusive('\n').zip(self.matching(file, lead)?);
        let text: String = lines.map(|(line, matches)| if matches { edit(line) } else { line.to_owned() }).collect();
        let Some(mut work) = super::rewrite(cx, file, &text, true)? else { return Ok(super::conclude(None)) };
        self.backup.back_up(file, &super::real_path(cx, file)?, Keeper::Owner, &mut work);
        Ok(work.proposed(format!("File {} is set to be updated", file.path.display()), done))
    }
}

impl State for Comment {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let Self { lines, ignore_missing } = self;
        let file = TextFile::foreseen(cx, &path::absolute(cx, &lines.name)?, None)?;
        let (plain, indented) = (r"^(?!\s*CHAR)", r"^(?!\s*CHAR)\s*");
        let lead = match () {
            () if !file.exists => return super::not_found(cx, &file),
            () if lines.has(&file, plain)? => plain,
            () if lines.has(&file, "CHAR")? => return Ok(Check::holds("Pattern already commented")),
            () if !lines.regex.contains('^') && lines.has(&file, indented)? => indented,
            () if lines.has(&file, r"CHAR\s*")? => return Ok(Check::holds("Pattern already commented")),
            () if *ignore_missing => return Ok(Check::holds("Pattern not found and ignore_missing set to True")),
            () => fail!("{}: Pattern not found", lines.parts().1.trim_end_matches('$')),
        };
        lines.change(cx, &file, lead, "Commented lines successfully", |line| format!("{}{line}", lines.char))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}

impl State for Uncomment {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let lines = &self.lines;
        let file = TextFile::foreseen(cx, &path::absolute(cx, &lines.name)?, None)?;
        let (plain, indented) = (r"^CHAR\s*", r"^\s*CHAR\s*");
        let lead = match () {
            () if !file.exists => return super::not_found(cx, &file),
            () if lines.has(&file, plain)? => plain,
            () if lines.has(&file, r"^[ \t]*")? => return Ok(Check::holds("Pattern already uncommented")),
            () if lines.has(&file, indented)? => indented,
            () => fail!("{}: Pattern not found", lines.regex),
        };
        lines.change(cx, &file, lead, "Uncommented lines successfully", |line| {
            let (indentation, comment) = line.split_at(line.find(&lines.char).unwrap_or(0));
            format!("{indentation}{}", comment.trim_start_matches(&lines.char))
        })
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
