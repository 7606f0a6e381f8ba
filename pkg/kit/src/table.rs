//! Reading and changing the minion's schedule and its beacons. Each change is to a file, so the journal can undo it.

use std::path::Path;

use zester_config::{Entries, Table};
use zester_host::files::{Attributes, Content};
use zester_jobs::control::Request;
use zester_state::prelude::*;
use zester_value::yaml;

pub struct Listing {
    table: Table,
    /// From the settings, and from the functions that change them.
    pub own: Dict,
    pub from_pillar: Dict,
}

impl Listing {
    pub fn read(cx: &Context, table: Table) -> Result<Self> {
        let from_pillar = table.within(&cx.pillar()?, "the pillar")?;
        Ok(Self { table, own: table.read(&cx.settings)?.current(), from_pillar })
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        self.own.get(name).or_else(|| self.from_pillar.get(name)).map(|entry| entry.deep_copy())
    }

    /// A copy of the entries from these sources.
    pub fn merged(&self, with_own: bool, with_pillar: bool) -> Dict {
        let sources = [(&self.from_pillar, with_pillar), (&self.own, with_own)];
        let chosen = sources.into_iter().filter(|(_, is_wanted)| *is_wanted).flat_map(|(entries, _)| entries.iter());
        chosen.map(|(name, entry)| (name, entry.deep_copy())).collect()
    }

    /// With `None` it deletes the entry. One that only the pillar has cannot be changed here.
    pub fn edit(&self, name: &str, entry: Option<Value>, saves: bool) -> Result<Edit> {
        if name != "enabled" && self.from_pillar.contains(name) && !self.own.contains(name) {
            fail!("Cannot change {name} in the {}, because it is configured in pillar.", self.table.name());
        }
        Ok(Edit { table: self.table, entries: vec![(name.into(), entry)], saves })
    }

    /// Deletes these entries, which are not the pillar's.
    pub fn delete(&self, names: impl Iterator<Item = Value>, saves: bool) -> Edit {
        Edit { table: self.table, entries: names.map(|name| (name, None)).collect(), saves }
    }

    /// As the `list` functions print it.
    pub fn as_yaml(table: Table, listed: impl Into<Value>) -> Result<Value> {
        Ok(yaml::dump(&dict! { table.name() => listed.into() }.into(), &yaml::DumpOptions::block())?.into())
    }
}

pub struct Edit {
    table: Table,
    entries: Vec<(Value, Option<Value>)>,
    saves: bool,
}

impl Edit {
    /// Saves every change that is not saved yet.
    pub fn saving_all(cx: &Context, table: Table) -> Result<Self> {
        Ok(Self { table, entries: table.read(&cx.settings)?.unsaved().collect(), saves: true })
    }

    /// A running minion follows at once.
    pub fn make(self, cx: &Context, host: Writer) -> Result<()> {
        let (table, settings) = (self.table, &cx.settings);
        let mut stored = table.read(settings)?;
        if self.saves {
            self.save(&stored, &table.saved_path(settings), host)?;
            stored = table.read(settings)?;
        }
        for (name, entry) in self.entries {
            if self.saves && stored.configured.lookup(&name) != entry {
                cx.warn(format!(
                    "Another file of settings in {} also has {name} under `{}`. Change it there too.",
                    settings.config_dir.display(),
                    table.name()
                ));
            }
            stored.set_unsaved(&name, entry);
        }
        let path = table.unsaved_path(settings);
        match stored.unsaved_text()? {
            Some(text) => write_privately(host, &path, &text, Some(0o700))?,
            None => host.remove(&path)?,
        }
        if let Err(error) = Request::Reload.send(&settings.state_dir) {
            cx.warn(format!("The {} changed, and may not be in force yet: {error}", table.name()));
        }
        Ok(())
    }

    fn save(&self, stored: &Entries, path: &Path, host: Writer) -> Result<()> {
        for (name, entry) in &self.entries {
            match entry {
                Some(entry) => stored.saved.insert(name, entry),
                None => stored.saved.take(name),
            };
        }
        write_privately(host, path, &stored.saved_text(self.table)?, None)
    }
}

fn write_privately(host: Writer, path: &Path, text: &str, folder_mode: Option<u32>) -> Result<()> {
    let found = host.read_if_present(path)?;
    if found.as_deref() != Some(text.as_bytes()) {
        host.make_parents(path, Attributes { mode: folder_mode, ..Attributes::default() })?;
        let attributes = Attributes { mode: found.is_none().then_some(0o600), ..Attributes::default() };
        host.write(path, Content::Bytes(text.as_bytes()), attributes)?;
    }
    Ok(())
}

/// What one of the functions is about to do, in the words of its answer.
pub struct Intent {
    pub edit: Edit,
    pub preview: String,
    pub done: String,
    pub changes: Dict,
}

impl Intent {
    /// For a function.
    pub fn carry_out(self, cx: &Scope, test: bool) -> Result<Dict> {
        if !test {
            self.edit.make(cx, cx.writer()?)?;
        }
        Ok(
            dict! { "result" => true, "comment" => if test { self.preview } else { self.done }, "changes" => self.changes },
        )
    }

    /// For a state, which says `done` afterwards.
    pub fn into_check(self, done: String) -> Check<Self> {
        let (preview, changes) = (self.preview.clone(), self.changes.clone());
        Check::differs(Self { done, ..self }, preview, changes)
    }

    pub fn apply(self, cx: &Context, host: Writer) -> Result<Report> {
        self.edit.make(cx, host).map(|()| Report::new(self.done, self.changes))
    }
}

/// As in Salt, these functions tell of a refusal in their answer.
pub fn answer(outcome: impl FnOnce() -> Result<Dict>) -> Result<Dict> {
    outcome().or_else(|error| if error.is_withheld { Err(error) } else { Ok(said(false, error.message)) })
}

pub fn said(result: bool, comment: impl Into<Value>) -> Dict {
    dict! { "result" => result, "comment" => comment.into(), "changes" => Dict::new() }
}
