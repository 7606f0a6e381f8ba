//! An INI file. It is written in Salt's layout: `key = value`, and an empty line before each section.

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
    lines: Vec<Line>,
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
        let (mut section, mut depth) = (Section { name: None, lines: Vec::new() }, 0);
        for line in text.lines() {
            if let Some(name) =
                line.trim().strip_prefix('[').and_then(|it| it.strip_suffix(']')).filter(|it| !it.is_empty())
            {
                document
                    .close(std::mem::replace(&mut section, Section { name: Some(name.to_owned()), lines: Vec::new() }));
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
                text.extend([if text.is_empty() { "[" } else { "\n[" }, name, "]\n"]);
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
            self.sections.push(Section { name: Some(name.to_owned()), lines: Vec::new() });
        }
    }

    pub fn remove_section(&mut self, name: &str) {
        self.sections.retain(|section| section.name.as_deref() != Some(name));
    }

    pub fn remove(&mut self, section: Option<&str>, key: &str) {
        let sections = self.sections.iter_mut().filter(|it| it.name.as_deref() == section);
        sections.for_each(|section| section.lines.retain(|line| line.key() != Some(key)));
    }

    /// In a section that exists. The option takes the place of its first line, or else of a comment that holds it.
    pub fn set(&mut self, section: Option<&str>, key: &str, value: &str) {
        let is_disabled = |line: &Line| match line {
            Line::Other(text) if text.starts_with('#') => {
                self.split(text.trim_start_matches('#').trim_start()).is_some_and(|(found, _)| found == key)
            }
            _ => false,
        };
        let candidates = || self.sections.iter().enumerate().filter(|(_, it)| it.name.as_deref() == section);
        let find = |is_it: &dyn Fn(&Line) -> bool| {
            candidates().find_map(|(at, it)| Some((at, it.lines.iter().position(is_it)?)))
        };
        let (present, disabled) = (find(&|line| line.key() == Some(key)), find(&is_disabled));
        let end = candidates().next().map(|(at, section)| (at, section.lines.len()));
        let Some((at, index)) = present.or(disabled).or(end) else { return };
        let lines = &self.sections[at].lines;
        let indentation = match lines.get(index).or(lines.last()) {
            Some(Line::Option { indentation, .. }) => indentation.clone(),
            _ => String::new(),
        };
        self.remove(section, key);
        let replaced = index..index + usize::from(present.is_none() && disabled.is_some());
        self.sections[at].lines.splice(replaced, [Line::Option { key: key.into(), value: value.into(), indentation }]);
    }
}
