//! What a revert of files says.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::TextDiff;
use zester_value::secret::Audience;

use super::Kind;
use super::node::Node;
use super::restore::Item;
use super::verdict::Action;
use crate::undo::Reverting;

pub(super) const MOST_LISTED: usize = 10;
pub(super) const LARGEST_DIFFED: u64 = 256 << 10;
/// No diff shows these, whichever state changed them.
const HASH_FILES: [&str; 5] = ["shadow", "shadow-", "gshadow", "gshadow-", "opasswd"];

/// In the form of Salt's diffs.
/// Where one side has a secret, the other may have an earlier one that is not known, so none of it is shown.
pub fn unified_diff(old: &str, new: &str) -> String {
    if old != new && [old, new].iter().any(|side| Audience::Caller.is_barred_from(side)) {
        return "<hidden, since the file holds a secret>".into();
    }
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    diff.unified_diff().header("", "").to_string()
}

pub(super) fn listed(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines = lines.fuse();
    let mut shown: Vec<_> = lines.by_ref().take(MOST_LISTED).collect();
    shown.extend(Some(lines.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    shown
}

pub(super) fn conflicts<'a>(items: impl Iterator<Item = &'a Item<'a>>) -> Option<String> {
    let lines = listed(items.filter_map(|item| Some(format!("{} {}", item.path().display(), item.verdict.drift?))));
    (!lines.is_empty()).then(|| lines.join("; "))
}

pub(super) fn restoration(items: &[Item], kept: &[PathBuf]) -> String {
    let mut top: Option<&Path> = None;
    let tops = items.iter().filter(|item| {
        let is_below = top.is_some_and(|top| item.path().starts_with(top)) && item.is_replaced();
        if !is_below {
            top = item.is_replaced().then_some(item.path());
        }
        !is_below
    });
    let mut lines = listed(tops.map(one_restoration));
    lines.extend(listed(kept.iter().map(|kept| format!("What was there is saved in {}", kept.display()))));
    lines.join("\n")
}

fn one_restoration(item: &Item) -> String {
    let path = item.path().display();
    let (wanted, verb): (&Node, _) = match (&item.verdict.action, &item.change.before) {
        (Action::Adjust(wanted), _) => (wanted, "Restored the attributes of"),
        (_, Some(before)) => (before, "Restored"),
        (_, None) => return format!("Removed {path}"),
    };
    let differences = item.now.as_ref().map(|now| differences(now, wanted)).unwrap_or_default();
    if differences.is_empty() {
        format!("{verb} {path}")
    } else {
        format!("{verb} {path} ({})", differences.join(", "))
    }
}

/// The name and the value of one attribute, if the entry has it.
type Aspect = fn(&Node) -> Option<(&'static str, String)>;

fn differences(now: &Node, wanted: &Node) -> Vec<String> {
    let aspects: [Aspect; 3] = [
        |node| Some(("mode", format!("{:04o}", node.mode))).filter(|_| node.kind != Kind::Link),
        |node| Some(("owner", format!("{}:{}", node.uid, node.gid))),
        |node| Some(("target", node.target.as_ref()?.0.to_string_lossy().into_owned())),
    ];
    let differing = aspects.iter().filter_map(|aspect| aspect(now).zip(aspect(wanted))).filter(|(from, to)| from != to);
    differing.map(|((aspect, from), (_, to))| format!("{aspect} from {from} to {to}")).collect()
}

/// As in a run, only content that replaces other content is shown.
pub(super) fn diff(reverting: &Reverting, items: &[Item]) -> Option<String> {
    let replaced = items.iter().filter(|item| item.is_replaced());
    let diffs = replaced.filter_map(|item| {
        let (now, before) = (text(reverting, item.now.as_ref()?, item.path())?, item.change.before.as_ref()?);
        let diff = unified_diff(&now, &text(reverting, before, item.path())?);
        Some(if items.len() > 1 { format!("{}\n{diff}", item.path().display()) } else { diff })
    });
    Some(diffs.take(MOST_LISTED).collect::<String>()).filter(|diff| !diff.is_empty())
}

fn text(reverting: &Reverting, node: &Node, path: &Path) -> Option<String> {
    node.digest.as_ref().filter(|digest| digest.size <= LARGEST_DIFFED)?;
    let mut bytes = Vec::new();
    reverting.content_of(node, path).ok()?.take(LARGEST_DIFFED).read_to_end(&mut bytes).ok()?;
    reverting.recognise_secrets(&bytes);
    showable(bytes, path)
}

/// A file's content, if it is text that a diff may show.
pub(super) fn showable(bytes: Vec<u8>, path: &Path) -> Option<String> {
    let text = String::from_utf8(bytes).ok()?;
    let is_secret = HASH_FILES.iter().any(|name| path.ends_with(name)) || text.contains("PRIVATE KEY");
    (!is_secret && !text.contains('\0')).then_some(text)
}
