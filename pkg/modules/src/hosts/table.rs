//! The hosts file.

use zester_state::prelude::*;

use zester_kit::edit::{Edit, TextFile, close_last_line};

/// An address with the names of all its lines, or with no address a comment line.
pub struct Entry {
    pub address: Option<String>,
    pub names: Vec<String>,
    pub comment: Option<String>,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        if line.starts_with('#') {
            return Some(Self { address: None, names: Vec::new(), comment: Some(line.to_owned()) });
        }
        let (words, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = words.split_whitespace().map(str::to_owned);
        let comment = Some(comment.trim_start().to_owned()).filter(|comment| !comment.is_empty());
        Some(Self { address: Some(words.next()?), names: words.collect(), comment })
    }

    pub fn is_for(&self, address: &str) -> bool {
        self.address.as_deref() == Some(address)
    }

    fn line(&self) -> String {
        let names = self.names.join(" ");
        match (&self.address, &self.comment) {
            (Some(address), Some(comment)) => format!("{address}\t\t{names}\t\t# {comment}\n"),
            (Some(address), None) => format!("{address}\t\t{names}").trim_end().to_owned() + "\n",
            (None, comment) => comment.clone().unwrap_or_default() + "\n",
        }
    }
}

/// Each change lays the file out as Salt's does, so that the two can take turns on one host.
pub struct Hosts {
    file: TextFile,
    text: String,
}

impl Hosts {
    pub fn read(cx: &Context) -> Result<Self> {
        let path = cx.query("config.option", vec!["hosts.file".into()], &Dict::new())?;
        let file = TextFile::foreseen(cx, path.to_string(), None)?;
        Ok(Self { text: file.text.clone(), file })
    }

    pub fn entries(&self) -> Vec<Entry> {
        let (mut entries, mut places) = (Vec::<Entry>::new(), std::collections::HashMap::new());
        for entry in self.text.lines().filter_map(Entry::parse) {
            let place = entry.address.clone().map(|address| *places.entry(address).or_insert(entries.len()));
            match place.and_then(|place| entries.get_mut(place)) {
                Some(earlier) => {
                    earlier.names.extend(entry.names);
                    earlier.comment = entry.comment.or(earlier.comment.take());
                }
                None => entries.push(entry),
            }
        }
        entries
    }

    pub fn names(&self, address: &str) -> Vec<String> {
        self.entries().into_iter().find(|entry| entry.is_for(address)).map(|entry| entry.names).unwrap_or_default()
    }

    /// Changes an address's entry, which is added if it is missing. Every address is then on one line.
    pub fn update(&mut self, address: &str, change: impl FnOnce(&mut Entry)) {
        let mut entries = self.entries();
        if !entries.iter().any(|entry| entry.is_for(address)) {
            entries.push(Entry { address: Some(address.to_owned()), names: Vec::new(), comment: None });
        }
        entries.iter_mut().find(|entry| entry.is_for(address)).map(change);
        self.text = entries.iter().map(Entry::line).collect();
    }

    fn replace_lines(&mut self, address: &str, mut replacement: impl FnMut(Entry) -> String) {
        let lines = self.text.split_inclusive('\n').map(|line| {
            Entry::parse(line).filter(|entry| entry.is_for(address)).map_or_else(|| line.to_owned(), &mut replacement)
        });
        self.text = lines.collect();
    }

    pub fn remove(&mut self, address: &str, name: &str) {
        self.replace_lines(address, |entry| {
            let others: String = entry.names.iter().filter(|it| *it != name).flat_map(|it| [it, " "]).collect();
            let comment = entry.comment.map(|comment| format!("# {comment}")).unwrap_or_default();
            if others.is_empty() { others } else { format!("{address}\t\t{others}{comment}\n") }
        });
    }

    /// With no names, the address goes.
    pub fn set(&mut self, address: &str, names: &str) {
        let mut line = Some(format!("{address}\t\t{names}\n")).filter(|_| !names.is_empty());
        self.replace_lines(address, |_| line.take().unwrap_or_default());
        if let Some(line) = line {
            close_last_line(&mut self.text);
            self.text.push_str(&line);
        }
    }

    pub fn edit(&self) -> Result<Option<Edit>> {
        self.file.edit(&self.text)
    }
}
