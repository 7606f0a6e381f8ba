use zester_state::prelude::*;

use super::apt_entry::Entry;
use super::{FileChange, apt_files, keys, ppa, uses_apt, yum_files};

/// Removes a repository, and its file if nothing else is in it.
#[derive(Params)]
#[params(
    lenient,
    unsupported = "copr ppa_auth keyid_ppa basedir root",
    no_effect = "file refresh refresh_db keyserver"
)]
pub struct Absent {
    /// apt: the whole line. Only the components that it names are removed. dnf and zypper: the repository's id.
    name: String,
    /// apt: an Ubuntu PPA, as `owner/name`, in place of a line.
    ppa: Option<String>,
    /// apt: also remove the key that `pkgrepo.managed` got by this id.
    keyid: Option<String>,
}

impl Absent {
    fn repo(&self) -> String {
        ppa::repo_name(&self.name, self.ppa.as_deref().filter(|_| ppa::are_usable()))
    }

    fn apt_changes(&self, cx: &Context) -> Result<Vec<FileChange>> {
        let Ok(unwanted) = ppa::entry_named(&self.repo()) else {
            cx.warn(format!("'{}' is not a line of apt's, so it matches no repository.", self.name));
            return Ok(Vec::new());
        };
        let without = |entry: &Entry| {
            if !entry.overlaps(&unwanted) || entry.architectures() != unwanted.architectures() {
                return Some(entry.clone());
            }
            let mut rest = entry.clone();
            rest.components.retain(|component| !unwanted.components.contains(component));
            (!rest.components.is_empty()).then_some(rest)
        };
        let mut changes = Vec::new();
        for file in apt_files::read_all(cx, None)? {
            changes.extend(file.change(without, None)?);
        }
        if let Some(keyid) = self.keyid.as_ref().filter(|_| !changes.is_empty()) {
            match keys::trusted_file(keyid) {
                path if path.exists() => changes.push(FileChange::Remove(path)),
                _ => cx.warn(format!("The key {keyid} was not added by zester. If apt trusts it, it still does.")),
            }
        }
        Ok(changes)
    }
}

impl State for Absent {
    type Change = Vec<FileChange>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<FileChange>>> {
        let (repo, id) = (self.repo(), &self.name);
        let files = if uses_apt(cx)? {
            self.apt_changes(cx)?
        } else {
            let files = yum_files::read_all(cx)?;
            files
                .iter()
                .filter(|file| file.has(id))
                .filter_map(|file| file.remove(id).transpose())
                .collect::<Result<_>>()?
        };
        if !cx.differs("present", !files.is_empty(), false) {
            return Ok(Check::holds(format!("Package repo {repo} is absent")));
        }
        let effects: Vec<_> = files.iter().map(FileChange::effect).collect();
        let comment = format!("Package repo '{repo}' will be removed.");
        Ok(Check::differs(files, comment, dict! { "repo" => repo }).foreseeing(effects))
    }

    fn apply(&self, files: Vec<FileChange>, _: &Context, host: Writer) -> Result<Report> {
        files.iter().try_for_each(|file| file.make(host))?;
        Ok(Report::new(format!("Removed repo {}", self.repo()), dict! { "repo" => self.repo() }))
    }
}
