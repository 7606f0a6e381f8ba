//! One source of apt's, and the two ways of writing it.

use std::collections::BTreeSet;
use std::path::Path;

use zester_state::prelude::*;

/// The options whose names differ by more than their case: in a line, and in a deb822 stanza.
const SPELLINGS: [(&str, &str); 3] = [("arch", "Architectures"), ("lang", "Languages"), ("target", "Targets")];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub disabled: bool,
    /// `deb` or `deb-src`.
    pub kind: String,
    /// Named, and with commas in lists, as in a line.
    pub options: Vec<(String, String)>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: String,
}

fn is_list(option: &str) -> bool {
    SPELLINGS.iter().any(|(name, _)| *name == option)
}

impl Entry {
    /// `deb [options] URI suite components # comment`. A line that is commented out is a disabled source.
    pub fn from_line(line: &str) -> Option<Self> {
        let disabled = line.trim_start().starts_with('#');
        let line = line.trim().trim_start_matches('#');
        let (line, comment) = line.split_once('#').unwrap_or((line, ""));
        let (kind, rest) =
            line.trim().split_once(char::is_whitespace).filter(|(kind, _)| ["deb", "deb-src"].contains(kind))?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => ("", rest),
        };
        let option = |option: &str| option.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
        let mut words = rest.split_whitespace().map(str::to_owned);
        Some(Self {
            disabled,
            kind: kind.to_owned(),
            options: options.split_whitespace().map(option).collect::<Option<_>>()?,
            uri: words.next().filter(|uri| uri.contains(':'))?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.trim().to_owned(),
        })
    }

    pub fn line(&self) -> String {
        let options: Vec<_> = self.options.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let mut words = Vec::from_iter(self.disabled.then(|| "#".to_owned()));
        words.push(self.kind.clone());
        words.extend((!options.is_empty()).then(|| format!("[{}]", options.join(" "))));
        words.extend([&self.uri, &self.suite].into_iter().chain(&self.components).cloned());
        words.extend((!self.comment.is_empty()).then(|| format!("#{}", self.comment)));
        words.join(" ")
    }

    /// One entry for each combination of the stanza's types, URIs and suites.
    pub fn from_stanza(stanza: &str) -> Vec<Self> {
        let (mut common, mut lists) = (Self::default(), [const { Vec::new() }; 3]);
        for (name, value) in fields(stanza) {
            let words: Vec<_> = value.split_whitespace().map(str::to_owned).collect();
            let spelling = SPELLINGS.iter().find(|(_, long)| name.eq_ignore_ascii_case(long));
            match (name.to_lowercase().as_str(), spelling) {
                ("types", _) => lists[0] = words,
                ("uris", _) => lists[1] = words,
                ("suites", _) => lists[2] = words,
                ("components", _) => common.components = words,
                ("enabled", _) => common.disabled = bool::from_arg(&value.trim().into()) == Some(false),
                (_, Some((short, _))) => common.options.push(((*short).to_owned(), words.join(","))),
                (other, None) => common.options.push((other.to_owned(), value)),
            }
        }
        let [kinds, uris, suites] = &lists;
        let places = || uris.iter().flat_map(|uri| suites.iter().map(move |suite| (uri.clone(), suite.clone())));
        let combinations = kinds.iter().flat_map(|kind| places().map(move |(uri, suite)| (kind.clone(), uri, suite)));
        combinations.map(|(kind, uri, suite)| Self { kind, uri, suite, ..common.clone() }).collect()
    }

    /// It ends in a line break.
    pub fn stanza(&self) -> String {
        let mut lines = Vec::from_iter((!self.comment.is_empty()).then(|| format!("# {}", self.comment)));
        lines.extend([
            format!("Types: {}", self.kind),
            format!("URIs: {}", self.uri),
            format!("Suites: {}", self.suite),
        ]);
        lines.extend((!self.components.is_empty()).then(|| format!("Components: {}", self.components.join(" "))));
        let (lists, others): (Vec<_>, Vec<_>) = self.options.iter().partition(|(name, _)| is_list(name));
        lines.extend(others.into_iter().chain(lists).map(|(name, value)| {
            match SPELLINGS.iter().find(|(short, _)| short == name) {
                Some((_, long)) => format!("{long}: {}", value.replace(',', " ")),
                None => format!("{}: {value}", capitalized(name)).replace(": \n", ":\n"),
            }
        }));
        lines.extend(self.disabled.then(|| "Enabled: no".to_owned()));
        lines.join("\n") + "\n"
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn set_option(&mut self, name: &str, value: String) {
        match self.options.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => *old = value,
            None => self.options.push((name.to_owned(), value)),
        }
    }

    pub fn architectures(&self) -> BTreeSet<&str> {
        self.option("arch").into_iter().flat_map(|list| list.split(',')).collect()
    }

    /// Whether both are about the same packages.
    pub fn overlaps(&self, other: &Self) -> bool {
        let shares_component = self.components.iter().any(|component| other.components.contains(component));
        (&self.kind, self.uri.trim_end_matches('/'), &self.suite)
            == (&other.kind, other.uri.trim_end_matches('/'), &other.suite)
            && (shares_component || self.components.is_empty() || other.components.is_empty())
    }

    /// Whether apt would do the same with both. A comment counts only if one is wanted.
    pub fn fulfils(&self, wanted: &Self) -> bool {
        fn meaning(entry: &Entry) -> (BTreeSet<&String>, BTreeSet<(&str, &str)>) {
            let options = entry.options.iter().filter(|(name, _)| !name.starts_with("x-"));
            let values =
                options.flat_map(|(name, value)| value.split(|it| it == ',' && is_list(name)).map(|it| (&**name, it)));
            (entry.components.iter().collect(), values.collect())
        }
        self.overlaps(wanted)
            && self.disabled == wanted.disabled
            && meaning(self) == meaning(wanted)
            && (wanted.comment.is_empty() || self.comment == wanted.comment)
    }

    /// In Salt's shape.
    pub fn describe(&self, file: &Path) -> Dict {
        dict! {
            "file" => file,
            "comps" => self.components.clone(),
            "disabled" => self.disabled,
            "enabled" => !self.disabled,
            "dist" => &self.suite,
            "type" => &self.kind,
            "uri" => &self.uri,
            "line" => self.line(),
            "architectures" => self.architectures().into_iter().collect::<Value>(),
            "signedby" => self.option("signed-by").unwrap_or_default(),
        }
    }
}

/// A value keeps its continuation lines as they are, since it may be a whole key.
fn fields(stanza: &str) -> Vec<(&str, String)> {
    let mut fields = Vec::<(&str, String)>::new();
    for line in stanza.lines().filter(|line| !line.starts_with('#')) {
        match (fields.last_mut(), line.split_once(':')) {
            (Some((_, value)), _) if line.starts_with([' ', '\t']) => value.extend(["\n", line]),
            (_, Some((name, value))) => fields.push((name, value.trim().to_owned())),
            _ => {}
        }
    }
    fields
}

fn capitalized(name: &str) -> String {
    let starts_word = [true].into_iter().chain(name.chars().map(|previous| previous == '-'));
    name.chars()
        .zip(starts_word)
        .map(|(letter, is_first)| if is_first { letter.to_ascii_uppercase() } else { letter })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_and_its_stanza_mean_the_same() {
        let line = "# deb [signed-by=/etc/k.gpg arch=amd64,arm64] https://example.test/apt stable main extra";
        let entry = Entry::from_line(line).unwrap();
        assert_eq!(entry.line(), line);
        assert_eq!(Entry::from_stanza(&entry.stanza()), [entry]);
        assert_eq!(Entry::from_line("# deb files are kept elsewhere"), None);
    }

    #[test]
    fn a_stanza_keeps_an_embedded_key() {
        let stanza = "Types: deb\nURIs: file:/srv\nSuites: ./\nSigned-By:\n -----BEGIN\n .\n a: b\n";
        assert_eq!(Entry::from_stanza(stanza)[0].stanza(), stanza);
    }
}
