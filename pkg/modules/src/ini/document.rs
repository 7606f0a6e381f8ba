//! An INI file. It is written in Salt's layout: `key = value`, and an empty line before each section.

use std::collections::{HashMap, HashSet};

use zester_state::prelude::*;

enum Line {
    Option {
        key: String,
        value: String,
        indentation: String,
    },
    /// A comment, an empty line, or something with no separator.
    Other(String),
}

impl Line {
    fn key(&self) -> Option<&str> {
        if let Self::Option { key, .. } = self { Some(key) } else { None }
    }
}

struct Section {
    /// `None` for what comes before the first heading.
    name: Option<String>,
    /// What follows the heading on its line: a comment, with the space before it.
    remark: String,
    lines: Vec<Line>,
}

impl Section {
    fn new(name: Option<&str>, remark: &str) -> Self {
        Self { name: name.map(str::to_owned), remark: remark.to_owned(), lines: Vec::new() }
    }

    fn opened_by(line: &str) -> Option<Self> {
        let rest = line.trim().strip_prefix('[')?;
        let mut ends = rest.match_indices(']').map(|(at, _)| (&rest[..at], &rest[at + 1..]));
        let (name, remark) = ends.find(|(_, after)| after.is_empty() || after.trim_start().starts_with(['#', ';']))?;
        (!name.is_empty()).then(|| Self::new(Some(name), remark))
    }
}

/// A key or a section may occur more than once. The last value counts.
pub struct Document {
    sections: Vec<Section>,
    separator: String,
}

impl Document {
    pub fn parse(text: &str, separator: &str) -> Self {
        let separator = Some(separator.trim()).filter(|it| !it.is_empty()).unwrap_or(" ").to_owned();
        let mut document = Self { sections: Vec::new(), separator };
        let (mut section, mut depth) = (Section::new(None, ""), 0);
        for line in text.lines() {
            if let Some(next) = Section::opened_by(line) {
                document.close(std::mem::replace(&mut section, next));
                depth = 0;
            } else if !(section.lines.is_empty() && line.trim().is_empty()) {
                document.read_line(line, &mut section.lines, &mut depth);
            }
        }
        document.close(section);
        document
    }

    /// `depth` is the indentation of the last option. A line that has more continues it.
    fn read_line(&self, line: &str, lines: &mut Vec<Line>, depth: &mut usize) {
        let (indentation, bare) = line.split_at(line.len() - line.trim_start().len());
        let is_text = !bare.is_empty() && !bare.starts_with(['#', ';']);
        match (lines.last_mut(), self.split(bare).filter(|_| is_text)) {
            (Some(Line::Option { value, .. }), _) if is_text && indentation.len() > *depth => {
                value.extend(["\n", line])
            }
            (previous, Some((key, value))) => {
                // Salt drops the indentation, except below a comment, which it takes such lines to continue.
                let keeps = match previous {
                    Some(Line::Option { indentation, .. }) => !indentation.is_empty(),
                    previous => previous.is_some() && indentation.len() > *depth,
                };
                *depth = indentation.len();
                let indentation = if keeps { indentation } else { "" }.to_owned();
                lines.push(Line::Option { key: key.to_owned(), value: value.to_owned(), indentation });
            }
            (_, None) => lines.push(Line::Other(line.to_owned())),
        }
    }

    fn split<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let (key, value) = line.split_once(&self.separator).filter(|(key, _)| !key.is_empty())?;
        Some((key.trim_end(), value.trim_start()))
    }

    fn close(&mut self, mut section: Section) {
        while section.lines.pop_if(|line| matches!(line, Line::Other(text) if text.trim().is_empty())).is_some() {}
        self.sections.push(section);
    }

    pub fn text(&self, no_spaces: bool) -> String {
        let is_tight = no_spaces || self.separator == " ";
        let separator = if is_tight { self.separator.clone() } else { format!(" {} ", self.separator) };
        let mut text = String::new();
        for section in &self.sections {
            if let Some(name) = &section.name {
                text.extend([if text.is_empty() { "[" } else { "\n[" }, name, "]", &section.remark, "\n"]);
            }
            for line in &section.lines {
                match line {
                    Line::Option { key, value, indentation } => {
                        text.extend([indentation, key, &separator, value, "\n"])
                    }
                    Line::Other(line) => text.extend([line, "\n"]),
                }
            }
        }
        text
    }

    pub fn section_names(&self) -> Vec<String> {
        self.sections.iter().filter_map(|section| section.name.clone()).collect()
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.sections.iter().any(|section| section.name.as_deref() == Some(name))
    }

    pub fn options(&self, section: Option<&str>) -> Dict {
        let lines = self.sections.iter().filter(|it| it.name.as_deref() == section).flat_map(|it| &it.lines);
        lines
            .filter_map(|it| if let Line::Option { key, value, .. } = it { Some((key, value)) } else { None })
            .collect()
    }

    pub fn add_section(&mut self, name: &str) {
        if !self.has_section(name) {
            self.sections.push(Section::new(Some(name), ""));
        }
    }

    pub fn remove_section(&mut self, name: &str) {
        self.sections.retain(|section| section.name.as_deref() != Some(name));
    }

    pub fn remove(&mut self, section: Option<&str>, keys: &[String]) {
        let keys: HashSet<_> = keys.iter().map(String::as_str).collect();
        let sections = self.sections.iter_mut().filter(|it| it.name.as_deref() == section);
        sections.for_each(|section| section.lines.retain(|line| !line.key().is_some_and(|key| keys.contains(key))));
    }

    /// The key of an option that has been turned into a comment.
    fn disabled_key<'a>(&self, line: &'a Line) -> Option<&'a str> {
        let Line::Other(text) = line else { return None };
        Some(self.split(text.strip_prefix('#')?.trim_start_matches('#').trim_start())?.0)
    }

    /// In a section that exists. Each option takes the place of its first line, or else of a comment that holds it.
    pub fn set(&mut self, section: Option<&str>, options: &[(String, String)]) {
        let mut sections = std::mem::take(&mut self.sections);
        let mut parts: Vec<_> = sections.iter_mut().filter(|it| it.name.as_deref() == section).collect();
        let present: HashSet<_> =
            parts.iter().flat_map(|it| &it.lines).filter_map(Line::key).map(str::to_owned).collect();
        let mut unplaced: HashMap<_, _> = options.iter().map(|(key, value)| (key.as_str(), value)).collect();
        let changed: HashSet<_> = unplaced.keys().copied().collect();
        let option = |key: &str, value: &String, model: Option<&Line>| {
            let indentation = if let Some(Line::Option { indentation, .. }) = model { indentation } else { "" };
            Line::Option { key: key.to_owned(), value: value.clone(), indentation: indentation.to_owned() }
        };
        for part in &mut parts {
            part.lines.retain_mut(|line| {
                let key = line.key().or_else(|| self.disabled_key(line).filter(|key| !present.contains(*key)));
                let Some((key, value)) = key.and_then(|key| unplaced.remove_entry(key)) else {
                    return !line.key().is_some_and(|key| changed.contains(key));
                };
                *line = option(key, value, Some(line));
                true
            });
        }
        if let Some(first) = parts.first_mut() {
            for (key, value) in options.iter().filter(|(key, _)| unplaced.contains_key(key.as_str())) {
                first.lines.push(option(key, value, first.lines.last()));
            }
        }
        self.sections = sections;
    }
}
