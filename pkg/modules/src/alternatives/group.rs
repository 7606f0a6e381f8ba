use std::path::{Path, PathBuf};

use zester_host::process::Command;
use zester_state::prelude::*;

const LINKS: &str = "/etc/alternatives";

/// One name's alternatives, read from the tool's own record.
#[derive(Default)]
pub struct Group {
    name: String,
    pub is_auto: bool,
    pub link: Option<String>,
    pub current: Option<String>,
    /// The name and the link of each file that follows the main one.
    followers: Vec<(String, String)>,
    choices: Vec<(String, i64)>,
}

fn record_of(name: &str) -> PathBuf {
    let debians = Path::new("/var/lib/dpkg/alternatives");
    if debians.is_dir() { debians } else { Path::new("/var/lib/alternatives") }.join(name)
}

impl Group {
    pub fn read(cx: &Context, name: &str) -> Result<Self> {
        if name.is_empty() || name.contains('/') || name.starts_with(['-', '.']) {
            fail!("'{name}' is not the name of an alternative");
        }
        let record = cx.host.read_if_present(record_of(name))?.unwrap_or_default();
        let record = String::from_utf8_lossy(&record);
        let mut lines = record.lines().map(str::to_owned);
        let mut group =
            Self { name: name.to_owned(), is_auto: lines.next().is_some_and(|mode| mode == "auto"), ..Self::default() };
        group.link = lines.next();
        while let Some(follower) = lines.next().filter(|line| !line.is_empty()) {
            group.followers.push((follower, lines.next().unwrap_or_default()));
        }
        while let Some(path) = lines.next().filter(|line| !line.is_empty()) {
            // Red Hat's tool may put `@family@` before the priority, and a service after it.
            let priority = lines.next().and_then(|line| line.rsplit('@').next()?.split(' ').next()?.parse().ok());
            group.choices.push((path, priority.unwrap_or(0)));
            lines.by_ref().take(group.followers.len()).for_each(drop);
        }
        group.current =
            cx.host.read_link(Path::new(LINKS).join(name)).ok().map(|path| path.to_string_lossy().into_owned());
        Ok(group)
    }

    pub fn priority_of(&self, path: &str) -> Option<i64> {
        self.choices.iter().find(|(choice, _)| choice == path).map(|(_, priority)| *priority)
    }

    /// Runs `update-alternatives`, and journals every file that it may touch.
    pub fn update(&self, host: Writer, new_link: Option<&str>, args: &[&str]) -> Result<()> {
        let names = [&self.name].into_iter().chain(self.followers.iter().map(|(name, _)| name));
        let links = self.followers.iter().map(|(_, link)| link.as_str()).chain(self.link.as_deref()).chain(new_link);
        let mut paths: Vec<_> = names.map(|name| Path::new(LINKS).join(name)).chain(links.map(PathBuf::from)).collect();
        paths.retain(|path| path.parent().is_some_and(Path::is_dir));
        paths.push(record_of(&self.name));
        paths.sort();
        paths.dedup();
        host.guarding(&paths, || host.run(&Command::new("update-alternatives").args(args))?.checked())?;
        Ok(())
    }
}
