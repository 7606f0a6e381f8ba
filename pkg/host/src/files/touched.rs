//! A [`Files`] record, as the host's history tells it.

use std::collections::BTreeSet;
use std::io::Read;

use super::Kind;
use super::change::{Change, Extent, Files};
use super::content::Hashing;
use super::describe::{LARGEST_DIFFED, MOST_LISTED, showable, unified_diff};
use super::node::Node;
use super::resolve::resolve_again;
use crate::undo::{Run, Sort, Touched};

impl Change {
    pub(super) fn touched(&self, extent: Extent) -> Vec<Touched> {
        let path = self.path.path().display();
        let Some((before, after)) = self.attribute_sides(extent) else {
            let what = match (&self.before, &self.after) {
                (None, None) => return Vec::new(),
                (None, _) => "created",
                (_, None) => "removed",
                (Some(before), Some(after)) if [before.kind, after.kind] == [Kind::File; 2] => "content changed",
                _ => "replaced",
            };
            return vec![Sort::Path.whole(path, what)];
        };
        let from_to = |aspect, show: fn(&Node) -> String| {
            let (from, to) = (show(before), show(after));
            (from != to).then(|| Sort::Path.aspect(&path, aspect, format!("{aspect} from {from} to {to}")))
        };
        let set = |aspect, differs: bool| differs.then(|| Sort::Path.aspect(&path, aspect, format!("{aspect} set")));
        let aspects = [
            from_to("mode", |node| format!("{:04o}", node.mode)),
            from_to("owner", |node| node.uid.to_string()),
            from_to("group", |node| node.gid.to_string()),
            set("extended attributes", before.xattrs != after.xattrs),
            set("times", extent == Extent::Times),
        ];
        aspects.into_iter().flatten().collect()
    }

    /// From the journal, or from the host if that still has it.
    fn text(&self, node: &Node, run: &Run) -> Option<String> {
        let (digest, mut bytes) = (node.digest.as_ref().filter(|it| it.size <= LARGEST_DIFFED)?, Vec::new());
        let reader: Box<dyn Read> = match digest.saved() {
            Some(pieces) => Box::new(run.saved(&pieces).ok()?),
            None => Box::new(resolve_again(self.path.path()).ok()?.open(Kind::File).ok()?.file),
        };
        let mut content = Hashing::new(reader.take(digest.size + 1));
        content.read_to_end(&mut bytes).ok()?;
        showable(bytes, self.path.path()).filter(|_| content.finish().is_ok_and(|(_, found)| found == digest.sha256))
    }
}

impl Files {
    pub(super) fn things(&self) -> Vec<Touched> {
        if self.unobserved && self.extent == Extent::Ownership {
            return self
                .tops
                .iter()
                .map(|top| Sort::Path.aspect(top.path().display(), "owner", "owners set"))
                .collect();
        } else if self.unobserved {
            return self.tops.iter().map(|top| Sort::Path.whole(top.path().display(), "possibly changed")).collect();
        }
        let left = self.changes.iter().filter_map(|change| change.after.as_ref());
        let ids: BTreeSet<_> = left.flat_map(|node| [(Sort::Uid, node.uid), (Sort::Gid, node.gid)]).collect();
        let owners = ids.into_iter().filter(|(_, id)| *id != 0).map(|(sort, id)| sort.used(id, "given a file"));
        self.changes.iter().flat_map(|change| change.touched(self.extent)).chain(owners).collect()
    }

    /// As in a run, only content that replaces other content is shown.
    pub(super) fn diff(&self, run: &Run) -> Option<String> {
        let diffs = self.changes.iter().filter_map(|change| {
            let (before, after) = (change.before.as_ref()?, change.after.as_ref()?);
            let diff = unified_diff(&change.text(before, run)?, &change.text(after, run)?);
            let path = change.path.path().display();
            Some(diff.replacen("--- \n+++ \n", &format!("--- {path}\n+++ {path}\n"), 1))
        });
        Some(diffs.take(MOST_LISTED).collect())
    }
}
