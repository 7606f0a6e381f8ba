use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::{Captures, RegexBuilder, RegexInput, RuntimeError};

use crate::template::Template;
use crate::{Error, syntax};

/// The backtracking that a search of any text may do.
const BASE_BACKTRACKS: usize = 2_000_000;
const MAX_QUADRATIC_BACKTRACKS: usize = 200_000_000;
const BACKTRACKS_PER_BYTE: usize = 200;

/// An honest search may be quadratic in a short text and is linear in a long one. A runaway one is exponential.
fn backtrack_limit(text: &str) -> usize {
    let quadratic = text.len().saturating_mul(text.len()).min(MAX_QUADRATIC_BACKTRACKS);
    quadratic.max(text.len().saturating_mul(BACKTRACKS_PER_BYTE))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub verbose: bool,
    pub ascii: bool,
}

/// Each flag's inline letter, name and value in Python's `re`.
const FLAGS: [(char, &str, i64); 7] = [
    ('i', "IGNORECASE", 2),
    ('L', "LOCALE", 4),
    ('m', "MULTILINE", 8),
    ('s', "DOTALL", 16),
    ('u', "UNICODE", 32),
    ('x', "VERBOSE", 64),
    ('a', "ASCII", 256),
];

impl Flags {
    /// From a sum of Python's constants: 8 is `re.MULTILINE`.
    pub fn from_bits(bits: i64) -> Self {
        let mut flags = Self::default();
        FLAGS.iter().for_each(|(letter, _, bit)| flags.set(*letter, bits & bit != 0));
        flags
    }

    /// Adds a flag by Python's name for it, long or short, in any case.
    pub fn with_name(mut self, name: &str) -> Result<Self, Error> {
        let is_named =
            |letter: char, long: &str| [long, &letter.to_string()].iter().any(|n| n.eq_ignore_ascii_case(name));
        let found = FLAGS.iter().find(|(letter, long, _)| is_named(*letter, long));
        self.set(found.ok_or_else(|| Error::Flag(name.into()))?.0, true);
        Ok(self)
    }

    pub(crate) fn set(&mut self, letter: char, on: bool) {
        match letter {
            'i' => self.ignore_case = on,
            'm' => self.multiline = on,
            's' => self.dot_all = on,
            'x' => self.verbose = on,
            'a' => self.ascii = on,
            _ => {}
        }
    }
}

/// A regular expression with the syntax and behaviour of Python's `re`.
#[derive(Debug, Clone)]
pub struct Regex {
    pattern: String,
    engine: fancy_regex::Regex,
    /// The same pattern refusing empty matches, which Python tries next at the place of an empty one.
    non_empty: OnceLock<Option<fancy_regex::Regex>>,
}

#[derive(Debug)]
pub struct Match<'t>(Captures<'t, str>);

impl<'t> Match<'t> {
    /// Byte offsets in the text.
    pub fn range(&self) -> Range<usize> {
        self.0.get(0).map_or(0..0, |found| found.range())
    }

    pub fn as_str(&self) -> &'t str {
        self.group(0).unwrap_or("")
    }

    /// `None` for a group that took no part. Group 0 is the whole match.
    pub fn group(&self, index: usize) -> Option<&'t str> {
        self.0.get(index).map(|found| found.as_str())
    }

    pub fn named(&self, name: &str) -> Option<&'t str> {
        self.0.name(name).map(|found| found.as_str())
    }

    /// Groups 1 and up, like Python's `groups()`.
    pub fn groups(&self) -> Vec<Option<&'t str>> {
        (1..self.0.len()).map(|index| self.group(index)).collect()
    }
}

#[derive(Clone, Copy, Default)]
struct Search {
    from: usize,
    anchored: bool,
    non_empty: bool,
}

fn compile(pattern: &str, non_empty: bool, backtracks: usize) -> Result<fancy_regex::Regex, String> {
    let built = RegexBuilder::new(pattern).backtrack_limit(backtracks).find_not_empty(non_empty).build();
    built.map_err(|error| error.to_string())
}

impl Regex {
    pub fn new(pattern: &str, flags: Flags) -> Result<Self, Error> {
        let engine = syntax::translate(pattern, flags)
            .and_then(|translated| compile(&translated, false, BASE_BACKTRACKS))
            .map_err(|cause| Error::Syntax { pattern: pattern.into(), cause })?;
        Ok(Self { pattern: pattern.into(), engine, non_empty: OnceLock::new() })
    }

    pub fn as_str(&self) -> &str {
        &self.pattern
    }

    /// The number of groups, the whole match aside.
    pub fn group_count(&self) -> usize {
        self.engine.captures_len().saturating_sub(1)
    }

    pub fn group_index(&self, name: &str) -> Option<usize> {
        self.engine.capture_names().position(|group| group == Some(name))
    }

    /// The limit is fixed when a pattern is compiled, so the rare search that needs more compiles it again.
    fn run<'t>(&self, engine: &fancy_regex::Regex, text: &'t str, search: Search) -> Result<Option<Match<'t>>, Error> {
        let runaway = |cause: String| Error::Runaway { pattern: self.pattern.clone(), cause };
        let input = || RegexInput::new(text).from_pos(search.from).anchored(search.anchored);
        let found = match engine.captures_input(input()) {
            Err(fancy_regex::Error::RuntimeError(RuntimeError::BacktrackLimitExceeded))
                if backtrack_limit(text) > BASE_BACKTRACKS =>
            {
                let patient = compile(engine.as_str(), search.non_empty, backtrack_limit(text)).map_err(runaway)?;
                patient.captures_input(input())
            }
            found => found,
        };
        Ok(found.map_err(|error| runaway(error.to_string()))?.map(Match))
    }

    /// `re.search`: the first match anywhere.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, Error> {
        self.run(&self.engine, text, Search::default())
    }

    /// `re.match`: a match that begins where the text does.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, Error> {
        self.run(&self.engine, text, Search { anchored: true, ..Search::default() })
    }

    fn match_after<'t>(&self, text: &'t str, previous: Range<usize>) -> Result<Option<Match<'t>>, Error> {
        let search_from = |from| self.run(&self.engine, text, Search { from, ..Search::default() });
        if !previous.is_empty() {
            return search_from(previous.end);
        }
        if let Some(engine) = self.non_empty.get_or_init(|| compile(self.engine.as_str(), true, BASE_BACKTRACKS).ok())
            && let Some(found) =
                self.run(engine, text, Search { from: previous.end, anchored: true, non_empty: true })?
        {
            return Ok(Some(found));
        }
        let next = text[previous.end..].chars().next();
        next.map_or(Ok(None), |letter| search_from(previous.end + letter.len_utf8()))
    }

    /// Returns how many matches there were. A `count` of 0 is all.
    fn each_match<'t>(&self, text: &'t str, count: usize, mut each: impl FnMut(Match<'t>)) -> Result<usize, Error> {
        let (mut seen, mut next) = (0, self.search(text)?);
        while let Some(found) = next {
            seen += 1;
            next = if seen == count { None } else { self.match_after(text, found.range())? };
            each(found);
        }
        Ok(seen)
    }

    /// `re.finditer`.
    pub fn find_all<'t>(&self, text: &'t str) -> Result<Vec<Match<'t>>, Error> {
        let mut all = Vec::new();
        self.each_match(text, 0, |found| all.push(found))?;
        Ok(all)
    }

    /// `re.sub`. A `count` of 0 replaces every match.
    pub fn sub(&self, template: &str, text: &str, count: usize) -> Result<String, Error> {
        Ok(self.subn(template, text, count)?.0)
    }

    /// `re.subn`: as [`sub`](Self::sub), with the number of replacements.
    pub fn subn(&self, template: &str, text: &str, count: usize) -> Result<(String, usize), Error> {
        let template = Template::parse(template, self)?;
        self.sub_with(text, count, |found| template.expand(found))
    }

    /// `re.subn` with a function in place of the template.
    pub fn sub_with(
        &self,
        text: &str,
        count: usize,
        mut replacement: impl FnMut(&Match) -> String,
    ) -> Result<(String, usize), Error> {
        let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
        let replaced = self.each_match(text, count, |found| {
            out.push_str(text.get(copied..found.range().start).unwrap_or(""));
            out.push_str(&replacement(&found));
            copied = found.range().end;
        })?;
        Ok((out + &text[copied..], replaced))
    }
}

/// `re.escape`.
pub fn escape(text: &str) -> String {
    let is_special = |letter| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(letter);
    text.chars().flat_map(|letter| is_special(letter).then_some('\\').into_iter().chain([letter])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sub(pattern: &str, template: &str, text: &str) -> Result<String, Error> {
        Regex::new(pattern, Flags::default())?.sub(template, text, 0)
    }

    #[test]
    fn substitution_gives_what_python_gives() {
        for (pattern, template, text, wanted) in [
            ("x*", "-", "axb", "-a--b-"),
            ("|a", "-", "a", "---"),
            ("$", "!", "a\n", "a!\n!"),
            (r"a\Z", "!", "a\n", "a\n"),
            ("(?m)^#(.*)$", r"\1\t", "#a\n#b", "a\t\nb\t"),
            (r"(?P<n>a)(b)?(?P=n)", r"\g<n>\2\g<0>\.\101", "aa", r"aaa\.A"),
            (r"[][&&~~-]\<{x}a{,2}", "$1", "&<{x}aa", "$1"),
            ("[[:alpha:]]", "!", "b a]", "b !"),
            ("(?x) a \\  b # note\n [ #]", "!", "a b#", "!"),
            ("(?i:A)b(?#why)", "!", "ab aB", "! aB"),
            (r"(?a)[\w.]+", "!", "é.a", "é!"),
            (r"(?<=é)\b", "!", "é ", "é! "),
        ] {
            assert_eq!(sub(pattern, template, text).as_deref(), Ok(wanted), "{pattern}");
        }
    }

    #[test]
    fn bad_patterns_and_templates_are_errors() {
        for (pattern, template) in
            [("(", ""), (")", ""), ("[a", ""), (r"\h", ""), ("a", r"\1"), ("a", r"\q"), ("a", "\\")]
        {
            assert!(sub(pattern, template, "a").is_err(), "{pattern} {template}");
        }
    }

    #[test]
    fn match_start_is_anchored_and_count_limits_replacements() {
        let regex = Regex::new("b", Flags::default().with_name("ignorecase").unwrap()).unwrap();
        assert!(regex.match_start("ab").unwrap().is_none() && regex.match_start("Ba").unwrap().is_some());
        assert_eq!(regex.subn("-", "bbb", 2).unwrap(), ("--b".into(), 2));
    }

    #[test]
    fn a_runaway_pattern_is_refused_while_a_long_search_finishes() {
        assert!(matches!(sub(r"(a*)*\1b", "", &"a".repeat(50)), Err(Error::Runaway { .. })));
        let text = "ab".repeat(BASE_BACKTRACKS / 2 + 1);
        assert_eq!(sub(r"(.)\1", "!", &format!("{text}cc")), Ok(text + "!"));
    }

    #[test]
    fn escaped_text_matches_itself() {
        let text: String = (1..128u8).map(char::from).collect();
        assert_eq!(sub(&escape(&text), "", &text).unwrap(), "");
    }
}
