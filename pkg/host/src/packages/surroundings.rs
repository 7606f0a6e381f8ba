//! What a transaction changes besides packages, and what going back to the earlier packages would not put right.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::leftover::Leftover;
use super::{Change, Kind, Options, Status, Transaction};
use crate::files::{Care, Watched};
use crate::process::Command;
use crate::services::{Action, Activity, Enablement};
use crate::undo::Reverting;
use crate::{Host, Result, Writer};

const ALTERNATIVES: [&str; 2] = ["/var/lib/dpkg/alternatives", "/var/lib/alternatives"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Surroundings {
    /// Tagged with their package, or with nothing if they were in a new one's way.
    pub files: Watched,
    /// The incoming packages could not be listed.
    is_unlisted: bool,
    /// The choices that someone made with `update-alternatives`. Afterwards, only those that the transaction lost.
    alternatives: BTreeMap<String, PathBuf>,
    /// Of the packages that go. Installing them again sets their services as the distribution likes.
    services: Vec<ServiceState>,
    /// rpm's signing keys that the transaction imported.
    keys: Vec<String>,
    /// The users that the packages' scripts made.
    users: Vec<String>,
    pub leftovers: Vec<Leftover>,
    #[serde(skip)]
    found: (BTreeSet<String>, BTreeSet<String>),
}

#[derive(Serialize, Deserialize)]
struct ServiceState {
    name: String,
    is_enabled: bool,
    is_running: bool,
}

fn manual_alternatives(host: &Host) -> BTreeMap<String, PathBuf> {
    let files = ALTERNATIVES.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let manual = files.filter(|file| host.read(file.path()).is_ok_and(|text| text.starts_with(b"manual\n")));
    let choice = |name: String| Some((name.clone(), Path::new("/etc/alternatives").join(name).read_link().ok()?));
    manual.filter_map(|file| choice(file.file_name().into_string().ok()?)).collect()
}

fn keys_and_users(host: &Host, kind: Kind) -> (BTreeSet<String>, BTreeSet<String>) {
    let query = Command::new("rpm").args(["-q", "--queryformat", "%{NAME}-%{VERSION}-%{RELEASE}\n", "gpg-pubkey"]);
    let keys = (kind != Kind::Apt).then(|| host.ask(&query.only_reading()).ok()).flatten().filter(|it| it.succeeded());
    let keys = keys.map(|listed| listed.stdout.text().lines().map(str::to_owned).collect());
    let users = host.local_users().map(|users| users.iter().map(|user| user.name.clone()).collect());
    (keys.unwrap_or_default(), users.unwrap_or_default())
}

impl ServiceState {
    /// Of the service that a package's file defines, if it does.
    fn of(host: &Host, file: &Path) -> Option<Self> {
        let (folder, name) = (file.parent()?, file.file_name()?.to_str()?);
        let is_unit = folder.ends_with("systemd/system") && file.is_file() && !name.contains('@');
        (if host.systemd_is_running() { is_unit } else { folder.ends_with("init.d") })
            .then(|| Self::named(host, name))?
    }

    fn named(host: &Host, name: &str) -> Option<Self> {
        let service = host.service(name).ok().filter(|service| service.exists)?;
        let enablement = host.service_enablement(&service).ok().filter(|it| *it != Enablement::Static)?;
        let (is_enabled, is_running) = (enablement == Enablement::Enabled, service.activity == Activity::Running);
        Some(Self { name: name.to_owned(), is_enabled, is_running })
    }
}

impl Surroundings {
    pub(super) fn before(
        host: Writer,
        kind: Kind,
        transaction: &Transaction,
        changes: &[Change],
        options: &Options,
    ) -> Result<Self> {
        let (mut saved, mut owned, mut services) = (Vec::new(), HashSet::new(), Vec::new());
        // A file may move from /bin to /usr/bin, which are one directory.
        let identity = |path: &Path| host.lstat(path).ok().flatten().map(|it| (it.device, it.inode, it.is_dir()));
        for Change { name, new, .. } in changes.iter().filter(|change| change.old.status != Status::Absent) {
            for (path, care) in kind.files_of(&host, name)? {
                owned.extend(identity(&path));
                services.extend(new.installed().is_empty().then(|| ServiceState::of(&host, &path)).flatten());
                saved.extend(care.map(|care| (path, name.clone(), care)));
            }
        }
        let mut leftovers = Vec::new();
        for change in changes {
            if let Some((leftover, paths)) = Leftover::purged_by(&host, kind, change)? {
                saved.extend(paths.into_iter().map(|path| (path, change.name.clone(), kind.configuration())));
                leftovers.push(leftover);
            }
        }
        let coming: Vec<_> = changes.iter().filter(|change| change.new.status == Status::Installed).collect();
        let incoming = kind.incoming(host, transaction, &coming, options);
        let is_unlisted = incoming.as_ref().inspect_err(|error| tracing::debug!("{error}")).is_err();
        for path in incoming.unwrap_or_default() {
            if let Some((.., is_directory)) = identity(&path).filter(|found| !owned.contains(found)) {
                saved.push((path, String::new(), if is_directory { Care::Attributes } else { kind.configuration() }));
            }
        }
        let (files, alternatives, found) =
            (host.watch(saved)?, manual_alternatives(&host), keys_and_users(&host, kind));
        Ok(Self { files, is_unlisted, alternatives, services, leftovers, found, ..Self::default() })
    }

    pub(super) fn observe(&mut self, host: &Host, kind: Kind) {
        self.files.observe();
        let ((keys, users), left) = (keys_and_users(host, kind), manual_alternatives(host));
        self.alternatives.retain(|name, choice| left.get(name) != Some(choice));
        self.keys = keys.difference(&self.found.0).cloned().collect();
        self.users = users.difference(&self.found.1).cloned().collect();
    }

    /// Once the packages are as they were. Adds what it did to `done`, and what it cannot do to `lost`.
    pub(super) fn restore(
        &self,
        reverting: &Reverting,
        done: &mut Vec<String>,
        lost: &mut Vec<String>,
        are_users_gone: bool,
    ) -> Result<()> {
        let run =
            |command: Command| Ok::<_, crate::Error>(reverting.test || reverting.writer()?.run(&command)?.succeeded());
        for leftover in &self.leftovers {
            done.extend(leftover.restore(reverting)?.then(|| format!("Restored dpkg's record of {}", leftover.name)));
        }
        let chosen = manual_alternatives(reverting);
        for (name, choice) in self.alternatives.iter().filter(|(name, _)| !chosen.contains_key(*name)) {
            match run(Command::new("update-alternatives").args(["--set", name]).arg(choice))? {
                true => done.push(format!("Restored the choice of {} for {name}", choice.display())),
                false => lost.push(format!("the choice of {} for {name}", choice.display())),
            }
        }
        for was in self.services.iter().filter(|_| !reverting.test) {
            let Some(now) = ServiceState::named(reverting, &was.name) else { continue };
            let enable = if was.is_enabled { Action::Enable } else { Action::Disable };
            let start = if was.is_running { Action::Start } else { Action::Stop };
            for (action, _) in [(enable, was.is_enabled != now.is_enabled), (start, was.is_running != now.is_running)]
                .into_iter()
                .filter(|it| it.1)
            {
                let writer = reverting.writer()?;
                writer.control_service(&writer.current_service(&was.name)?, action, false)?;
                done.push(format!("Ran `{} {}`, to have the service as it was", action.verb(), was.name));
            }
        }
        let (keys, users) = keys_and_users(reverting, if self.keys.is_empty() { Kind::Apt } else { Kind::Dnf });
        for key in self.keys.iter().filter(|key| keys.contains(*key)) {
            match run(Command::new("rpm").args(["--erase", "--", key]))? {
                true => done.push(format!("Removed the signing key {key}")),
                false => lost.push(format!("the signing key {key}")),
            }
        }
        let made = self.users.iter().filter(|user| users.contains(*user) && !are_users_gone);
        lost.extend(made.map(|user| format!("the user {user}, which a package's script made")));
        lost.extend(
            self.is_unlisted.then(|| "any file that the packages overwrote, since they could not be listed".into()),
        );
        Ok(())
    }
}
