//! The list of modules that the next boot loads, where Salt keeps it.

use std::collections::BTreeSet;

use zester_host::files::Attributes;
use zester_kit::edit::{Edit, TextFile, close_last_line};
use zester_state::prelude::*;

use super::kernel::plain;

pub struct BootList(TextFile);

fn module_of(line: &str) -> Option<String> {
    line.split_whitespace().next().filter(|word| !word.starts_with(['#', ';'])).map(plain)
}

impl BootList {
    pub fn read(cx: &Context) -> Result<Self> {
        let has_systemd = cx.grains().get("systemd").is_some();
        let path = if has_systemd { "/etc/modules-load.d/salt_managed.conf" } else { "/etc/modules" };
        TextFile::foreseen(cx, path, None).map(Self)
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.0.text.lines().filter_map(module_of).collect()
    }

    /// A line that is commented out is taken back in.
    pub fn with(&self, names: &[&str]) -> Result<Option<Edit>> {
        let (listed, mut text) = (self.names(), String::new());
        let mut missing: Vec<_> = names.iter().filter(|name| !listed.contains(**name)).collect();
        for line in self.0.text.split_inclusive('\n') {
            let commented = line.strip_prefix('#').map(str::trim_start);
            match commented.zip(missing.iter().position(|name| commented.is_some_and(|it| plain(it.trim()) == **name)))
            {
                Some((line, at)) => {
                    missing.remove(at);
                    text += line;
                }
                None => text += line,
            }
        }
        for name in missing {
            close_last_line(&mut text);
            text.extend([*name, "\n"]);
        }
        self.0.edit(&text)
    }

    pub fn without(&self, names: &[&str], comments: bool) -> Result<Option<Edit>> {
        let edited = |line: &str| match module_of(line) {
            Some(name) if names.contains(&&*name) => comments.then(|| format!("#{line}")),
            _ => Some(line.to_owned()),
        };
        self.0.edit(&self.0.text.split_inclusive('\n').filter_map(edited).collect::<String>())
    }
}

pub fn write(host: Writer, edit: &Edit) -> Result<()> {
    host.make_parents(&edit.path, Attributes::default())?;
    edit.write(host, Attributes::default())
}
