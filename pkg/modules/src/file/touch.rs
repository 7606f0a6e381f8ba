use std::path::Path;

use zester_host::files::{Attributes, Time};
use zester_state::Mode;
use zester_state::prelude::*;

use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};

/// Creates an empty file, or sets the times of what is there. It reports a change on every run.
#[derive(Params)]
pub struct Touch {
    /// The absolute path.
    #[param(alias = "path")]
    name: String,
    /// The time of access, in seconds since 1970. By default it is now.
    atime: Option<Seconds>,
    /// The time of modification, likewise.
    mtime: Option<Seconds>,
    /// Make missing directories above the file.
    #[param(default)]
    makedirs: bool,
}

#[derive(Clone, Copy)]
pub struct Seconds(Time);

impl FromArg for Seconds {
    fn expected() -> String {
        "a number of seconds since 1970".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let seconds = f64::from_arg(value).filter(|seconds| seconds.is_finite())?;
        Some(Self(Time(seconds.floor() as i64, ((seconds - seconds.floor()) * 1e9) as u32)))
    }
}

/// The work of `touch(1)`.
pub fn plan(work: &mut Work, path: &Path, exists: bool, atime: Option<Seconds>, mtime: Option<Seconds>) {
    if !exists {
        work.write(path, Vec::new(), Attributes::default());
    }
    if exists || atime.or(mtime).is_some() {
        let [accessed, modified] = [atime, mtime].map(|time| time.map_or_else(Time::now, |time| time.0));
        work.push(Action::SetTimes { path: path.to_owned(), accessed, modified });
    }
}

impl State for Touch {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let path = path::absolute(cx, &self.name)?;
        let (found, name, mut work) = (cx.host.stat(&path)?, path.display(), Work::default());
        cx.differs("exists", found.is_some(), true);
        let made = self.makedirs.then(Attributes::default);
        work.need_parent(cx, &path, made, |_| format!("Directory not present to touch file {name}"))?;
        plan(&mut work, &path, found.is_some(), self.atime, self.mtime);
        let Some(found) = found else {
            work.changes.insert("new", &path);
            return Ok(work.proposed(format!("File {name} is set to be created"), format!("Created empty file {name}")));
        };
        let times = [("atime", self.atime, found.accessed), ("mtime", self.mtime, found.modified)];
        let drifted = times.map(|(which, wanted, time)| wanted.is_some_and(|it| cx.differs(which, time.0, it.0.0)));
        if cx.mode() == Mode::Audit && drifted == [false; 2] {
            return Ok(Check::holds(format!("File {name} exists and has the correct times")));
        }
        work.changes.insert("touched", &path);
        let kind = if found.is_dir() { "directory" } else { "file" };
        Ok(work.proposed(format!("Times set to be updated on file {name}"), format!("Updated times on {kind} {name}")))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
