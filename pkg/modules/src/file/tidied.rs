use std::collections::HashSet;
use std::path::Path;

use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use zester_host::files::Stat;
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};
use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

choices!(
    enum Clock {
        Accessed = "atime",
        Changed = "ctime",
        Modified = "mtime",
    }
);

/// Bytes, or a number with a unit: `5K` and `5KiB` count in 1024s, and `5KB` in 1000s.
struct Size(u64);

impl FromArg for Size {
    fn expected() -> String {
        "a size such as 4096, 5M or 2GB".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = String::from_arg(value)?.to_uppercase();
        let (number, unit) =
            text.split_at(text.find(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(text.len()));
        let power = unit.chars().next().map_or(Some(0), |letter| "BKMGTPE".find(letter))?;
        let base: f64 =
            [("", 1024.), ("IB", 1024.), ("B", 1000.)].iter().find(|it| it.0 == unit.get(1..).unwrap_or(""))?.1;
        number
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| *number >= 0.)
            .map(|number| Self((number * base.powi(power as i32)) as u64))
    }
}

/// Removes what is old or large from a directory, at any depth.
#[derive(Params)]
#[params(lenient, unsupported = "followlinks")]
pub struct Tidied {
    /// The directory's absolute path.
    name: String,
    /// Remove what is at least this many days old.
    age: Option<u32>,
    /// Regular expressions, of which one must match from the start of the name.
    matches: Option<Vec<String>>,
    /// Remove directories too, if all that is in them goes.
    #[param(default)]
    rmdirs: bool,
    /// Remove files of at least this size.
    size: Option<Size>,
    /// Regular expressions for names that stay.
    #[param(default)]
    exclude: Vec<String>,
    /// Match whole paths, and not names.
    #[param(default)]
    full_path_match: bool,
    /// The time that `age` goes by.
    #[param(default = Clock::Accessed)]
    time_comparison: Clock,
    /// Where both `age` and `size` are given: `OR` or `AND`.
    #[param(default = "OR")]
    age_size_logical_operator: String,
    /// `age` or `size`, to go by that alone.
    age_size_only: Option<String>,
    /// Remove links too.
    #[param(default = true)]
    rmlinks: bool,
}

impl Tidied {
    fn is_due(&self, found: &Stat, today: &Zoned) -> Result<bool> {
        let time = match self.time_comparison {
            Clock::Accessed => found.accessed,
            Clock::Changed => found.changed,
            Clock::Modified => found.modified,
        };
        let day = Timestamp::from_second(time.0).map(|time| time.to_zoned(today.time_zone().clone()).date());
        let is_old = self
            .age
            .map(|age| age == 0 || day.is_ok_and(|day| i64::from((today.date() - day).get_days()) >= age.into()));
        let is_large = self.size.as_ref().map(|size| size.0 <= if found.is_file() { found.size } else { 0 });
        // Salt takes one that is not given as 0, which all files reach, so that `age: 30` alone removes everything.
        let only = self.age_size_only.as_ref().map(|only| only.to_lowercase());
        Ok(match (only.as_deref(), &*self.age_size_logical_operator.to_uppercase(), is_old.zip(is_large)) {
            (Some("age"), ..) => is_old.unwrap_or(true),
            (Some("size"), ..) => is_large.unwrap_or(true),
            (Some(_), ..) => fail!("'age_size_only' must be age or size"),
            (_, "AND", Some((is_old, is_large))) => is_old && is_large,
            (_, "OR", Some((is_old, is_large))) => is_old || is_large,
            (_, "AND" | "OR", None) => is_old.or(is_large).unwrap_or(true),
            _ => fail!("'age_size_logical_operator' must be AND or OR"),
        })
    }
}

fn compiled(patterns: &[String]) -> Result<Vec<Regex>> {
    patterns.iter().map(|pattern| Ok(Regex::new(pattern, Flags::default())?)).collect()
}

fn any_matches(patterns: &[Regex], text: &str) -> Result<bool> {
    patterns.iter().try_fold(false, |matches, pattern| Ok(matches || pattern.match_start(text)?.is_some()))
}

impl State for Tidied {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let top = path::absolute(cx, &self.name)?;
        let (name, today) = (top.display(), Timestamp::now().to_zoned(TimeZone::system()));
        if !path::is_directory(cx, &top)? {
            return path::lacking(cx, &top, format_args!("{name} does not exist or is not a directory."));
        }
        let (wanted, spared) = (self.matches.as_deref().map(compiled).transpose()?, compiled(&self.exclude)?);
        let (mut removed, mut holding) = (Vec::new(), HashSet::new());
        for (path, found) in cx.host.walk(top.join(""))?.into_iter().rev() {
            let text =
                if self.full_path_match { &path } else { path.file_name().map_or(&*path, Path::new) }.to_string_lossy();
            let may_go =
                if found.is_dir() { self.rmdirs && !holding.contains(&path) } else { self.rmlinks || !found.is_link() };
            let is_named =
                wanted.as_ref().map_or(Ok(true), |wanted| any_matches(wanted, &text))? && !any_matches(&spared, &text)?;
            match may_go && is_named && self.is_due(&found, &today)? {
                true => removed.push(path),
                false => _ = holding.insert(path::parent(&path).to_owned()),
            }
        }
        if !cx.differs("untidy entries", removed.len(), 0) {
            return Ok(Check::holds(format!("Nothing to remove from directory {name}")));
        }
        let (mut work, done) =
            (Work::default(), format!("Removed {} files or directories from directory {name}", removed.len()));
        work.actions.extend(removed.iter().cloned().map(Action::Remove));
        work.changes.insert("removed", removed);
        Ok(work.proposed(format!("{name} is set for tidy"), done))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
