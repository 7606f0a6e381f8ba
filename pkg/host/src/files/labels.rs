//! The SELinux contexts of files.

use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::Links;
use super::name::Name;
use super::node::SELINUX;
use super::place::{Entry, sized};
use super::resolve::{resolve, resolve_again};
use super::trust::{Access, check_hard_links};
use crate::undo::{Reverted, Reverting, Sort, Touched, Undo};
use crate::{Host, IoContext, Result, Writer};

impl Entry {
    fn label(&self) -> Result<Option<String>> {
        match sized(|buffer| getxattr(self.proc_path(), SELINUX, buffer)) {
            Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
            label => Ok(Some(String::from_utf8_lossy(&label.on("read the label of", &self.path)?).replace('\0', ""))),
        }
    }

    fn set_label(&self, label: Option<&str>) -> Result<()> {
        match label {
            Some(label) => setxattr(self.proc_path(), SELINUX, format!("{label}\0").as_bytes(), XattrFlags::empty()),
            None => removexattr(self.proc_path(), SELINUX),
        }
        .on("set the label of", &self.path)
    }
}

impl Host {
    /// `None` if it has none, or is missing.
    pub fn label(&self, path: &Path, links: Links) -> Result<Option<String>> {
        match resolve(path, links, Access::Inspect) {
            Err(error) if error.is_not_found() => Ok(None),
            place => place?.open_if_present()?.map_or(Ok(None), |entry| entry.label()),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Label {
    path: Name,
    before: Option<String>,
    after: String,
}

impl Label {
    fn entry(&self) -> Result<Option<Entry>> {
        match resolve_again(self.path.path()) {
            Err(error) if error.is_not_found() => Ok(None),
            place => place?.open_if_present(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Relabelled {
    labels: Vec<Label>,
}

impl Writer<'_> {
    /// Gives each path its label.
    pub fn relabel(&self, wanted: impl IntoIterator<Item = (PathBuf, String)>, links: Links) -> Result<()> {
        let mut labels = Vec::new();
        for (path, after) in wanted {
            let place = resolve(&path, links, Access::Write)?;
            let entry = place.open_if_present()?.ok_or(Errno::NOENT).on("set the label of", &path)?;
            check_hard_links(&place, &entry.stat)?;
            let label = Label { path: Name::new(&place.path), before: entry.label()?, after };
            labels.extend((label.before.as_ref() != Some(&label.after)).then_some(label));
        }
        if labels.is_empty() {
            return Ok(());
        }
        let set = |label: &Label| label.entry()?.map_or(Ok(()), |entry| entry.set_label(Some(&label.after)));
        self.journalled(Relabelled { labels }, |change| change.labels.iter().try_for_each(set))
    }
}

impl Undo for Relabelled {
    const KIND: &'static str = "file_labels";

    fn subject(&self) -> String {
        match &self.labels[..] {
            [only] => format!("the SELinux label of {}", only.path.path().display()),
            several => format!("the SELinux labels of {} files", several.len()),
        }
    }

    fn touched(&self) -> Vec<Touched> {
        let touched =
            |it: &Label| Sort::Path.aspect(it.path.path().display(), "label", format!("labelled {}", it.after));
        self.labels.iter().map(touched).collect()
    }

    /// A file that has gone since needs no label.
    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let mut due = Vec::new();
        for label in &self.labels {
            match label.entry()?.map(|entry| entry.label()).transpose()?.filter(|now| *now != label.before) {
                Some(now) if now.as_ref() != Some(&label.after) && !reverting.force => {
                    return Ok(Reverted::Conflict(format!("{} has another label now", label.path.path().display())));
                }
                now => due.extend(now.map(|_| label)),
            }
        }
        for label in due.iter().filter(|_| !reverting.test) {
            label.entry()?.iter().try_for_each(|entry| entry.set_label(label.before.as_deref()))?;
        }
        Ok(if due.is_empty() { Reverted::Already } else { Reverted::restored(format!("Restored {}", self.subject())) })
    }
}
