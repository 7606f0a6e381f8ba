//! Telling the host which files a long row of `file.managed` states will check.

use std::cell::Cell;
use std::path::PathBuf;

use zester_plan::Step;
use zester_state::prelude::*;

/// A thread is not worth starting for fewer files, or before this many have needed no change.
const FEWEST: usize = 16;
const MOST: usize = 1024;

/// How many checks remain until the next reading. Any change starts the count again.
struct Countdown(Cell<usize>);

/// Call at the end of each check.
pub fn keep_reading(cx: &Context) -> Result<()> {
    let countdown = cx.host.cached(|| Ok(Countdown(FEWEST.into())))?;
    countdown.0.update(|left| left - 1);
    if countdown.0.get() == 0 {
        let paths = cx.frame().map(|frame| paths_in(frame.run.upcoming())).unwrap_or_default();
        countdown.0.set(paths.len().max(1));
        if paths.len() >= FEWEST {
            cx.host.read_ahead(paths);
        }
    }
    Ok(())
}

/// It stops at any other kind of state, which might mount or unmount what the later files are on.
fn paths_in(steps: &[Step]) -> Vec<PathBuf> {
    let is_plain = |step: &&Step| &*step.module == "file" && matches!(&*step.function, "managed" | "directory");
    let has_content =
        |step: &&Step| ["source", "contents", "contents_pillar"].iter().any(|key| step.args.contains(key));
    let names = steps.iter().take_while(is_plain).filter(has_content).filter_map(|step| step.name.as_str());
    names.filter(|name| name.starts_with('/')).take(MOST).map(PathBuf::from).collect()
}
