//! A state's changes to files, as its result shows them.

use std::path::PathBuf;

use zester_host::files::{Comparison, Difference, Suspect};
use zester_sandbox::{Layers, Written};
use zester_state::prelude::*;

/// What any run of a package manager or a daemon changes.
const NEVER_LISTED: [&str; 3] = ["/run", "/var/cache", "/var/lib/apt/lists"];
const MOST_FILES: usize = 1000;
const MOST_DIFFS: usize = 50;

pub struct Lookout {
    comparison: Comparison,
    ignored: Vec<PathBuf>,
    /// The directories that zester's own data is in, which a first run makes.
    own_parents: Vec<PathBuf>,
}

impl Lookout {
    pub fn new(cx: &Context, comparison: Comparison) -> Self {
        let own = [&cx.settings.journal_dir, &cx.settings.state_dir, &cx.settings.cache_dir].map(|path| {
            let resolved =
                |above: &std::path::Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
            path.ancestors().find_map(resolved).unwrap_or_else(|| path.clone())
        });
        let own_parents =
            own.iter().flat_map(|path| path.ancestors()).filter(|it| !it.exists()).map(Into::into).collect();
        let ignored =
            NEVER_LISTED.map(PathBuf::from).into_iter().chain(own).chain(cx.settings.safety.capture_ignore.clone());
        Self { comparison, ignored: ignored.collect(), own_parents }
    }

    /// Gives what became of each path, and the diffs.
    pub fn changes(&mut self, cx: &Context, layers: &mut Layers, hides_diffs: bool) -> Result<(Dict, String)> {
        let suspect =
            |Written { path, is_tree, has_old_content }| Suspect { path, is_tree, has_real_content: has_old_content };
        let suspects: Vec<_> = layers.written(&self.ignored)?.into_iter().map(suspect).collect();
        let mut differences = self.comparison.changes(&cx.host, &suspects, hides_diffs)?;
        differences.retain(|it| !self.own_parents.contains(&it.path));
        let diffs: Vec<_> = differences.iter().filter_map(|it| it.diff.as_deref()).collect();
        let mut diff: String = diffs.iter().take(MOST_DIFFS).copied().collect();
        diff.extend((diffs.len() > MOST_DIFFS).then(|| format!("and {} more\n", diffs.len() - MOST_DIFFS)));
        let tops = folded(&differences);
        let files: Dict = tops
            .iter()
            .take(MOST_FILES)
            .map(|(top, below)| (top.path.to_string_lossy().into_owned(), counted(top, *below)))
            .collect();
        files.extend(
            (tops.len() > MOST_FILES)
                .then(|| (format!("and {} more", tops.len() - MOST_FILES).into(), "changed".into())),
        );
        Ok((files, diff))
    }
}

/// A tree that came or went whole is one entry, with the number of those below it.
fn folded(differences: &[Difference]) -> Vec<(&Difference, usize)> {
    let mut tops: Vec<(&Difference, usize)> = Vec::new();
    for next in differences {
        match tops.last_mut() {
            Some((top, below)) if ["created", "removed"].contains(&&*top.what) && next.path.starts_with(&top.path) => {
                *below += 1
            }
            _ => tops.push((next, 0)),
        }
    }
    tops
}

fn counted(top: &Difference, below: usize) -> String {
    if below == 0 { top.what.clone() } else { format!("{}, with {below} below it", top.what) }
}
