//! tar's `--transform`: substitutions in the manner of `sed`, on the names in an archive.

use zester_host::archive::Naming;
use zester_pattern::{Flags, Match, Regex};
use zester_state::prelude::*;

pub struct Transform {
    regex: Regex,
    replacement: Vec<Piece>,
    /// The match to start at, from 1.
    first: usize,
    is_global: bool,
    applies_to: Vec<Naming>,
}

enum Piece {
    Letter(char),
    Group(usize),
}

const SCOPES: [(char, Naming); 3] = [('r', Naming::Member), ('s', Naming::LinkTarget), ('h', Naming::HardLinkTarget)];
const CLASSES: [(&str, &str); 7] = [
    ("[:alnum:]", "0-9A-Za-z"),
    ("[:alpha:]", "A-Za-z"),
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:space:]", r"\s"),
    ("[:upper:]", "A-Z"),
    ("[:xdigit:]", "0-9A-Fa-f"),
];

/// The text up to the first `delimiter` with no backslash before it, and the rest.
fn field(text: &str, delimiter: char) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    text.split_once(|letter: char| {
        let ends = letter == delimiter && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        ends
    })
}

/// A bracket expression in Python's syntax, and what follows it. `text` starts after its `[`.
fn bracket(text: &str) -> Option<(String, &str)> {
    let (mut out, mut rest) = text.strip_prefix('^').map_or(("[".to_owned(), text), |rest| ("[^".to_owned(), rest));
    let opening = out.len();
    loop {
        if rest.starts_with("[:") {
            let (name, letters) = CLASSES.iter().find(|(name, _)| rest.starts_with(name))?;
            out.push_str(letters);
            rest = &rest[name.len()..];
            continue;
        }
        let letter = rest.chars().next()?;
        rest = &rest[letter.len_utf8()..];
        if letter == ']' && out.len() > opening {
            return Some((out + "]", rest));
        }
        out.extend("\\[]".contains(letter).then_some('\\').into_iter().chain([letter]));
    }
}

/// A POSIX expression in Python's syntax. In a basic one, these operators are the ones that have a backslash.
fn translated(mut rest: &str, is_extended: bool) -> Option<String> {
    const OPERATORS: &str = "(){}|+?";
    let mut out = String::new();
    loop {
        let mut letters = rest.chars();
        let Some(letter) = letters.next() else { return Some(out) };
        match (letter, if letter == '\\' { Some(letters.next()?) } else { None }) {
            ('[', _) => {
                let (set, after) = bracket(letters.as_str())?;
                out.push_str(&set);
                letters = after.chars();
            }
            (_, Some('<' | '>')) => out.push_str(r"\b"),
            (_, Some(escaped)) if !is_extended && OPERATORS.contains(escaped) => out.push(escaped),
            (_, Some(escaped)) => out.extend(['\\', escaped]),
            _ if !is_extended && OPERATORS.contains(letter) => out.extend(['\\', letter]),
            ('*', _) if matches!(&*out, "" | "^") => out.push_str(r"\*"),
            _ => out.push(letter),
        }
        rest = letters.as_str();
    }
}

fn pieces(replacement: &str) -> Result<Vec<Piece>> {
    let (mut pieces, mut letters) = (Vec::new(), replacement.chars());
    while let Some(letter) = letters.next() {
        pieces.push(match (letter, (letter == '\\').then(|| letters.next()).flatten()) {
            ('&', _) => Piece::Group(0),
            (_, Some(digit @ '0'..='9')) => Piece::Group(digit as usize - '0' as usize),
            (_, Some(code)) if code.is_ascii_alphabetic() => fail!("zester does not support '\\{code}' in --transform"),
            (_, escaped) => Piece::Letter(escaped.unwrap_or(letter)),
        });
    }
    Ok(pieces)
}

fn set_scope(scopes: &mut Vec<Naming>, flag: char) -> Result<()> {
    let Some((_, naming)) = SCOPES.iter().find(|(letter, _)| *letter == flag.to_ascii_lowercase()) else {
        fail!("--transform has no flag '{flag}'")
    };
    scopes.retain(|known| known != naming);
    scopes.extend(flag.is_lowercase().then_some(*naming));
    Ok(())
}

impl Transform {
    /// `s/OLD/NEW/FLAGS` or `flags=FLAGS`, or several with `;` between them.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let invalid = || Error::new(format_args!("'{text}' is not a valid expression for --transform"));
        let (mut all, mut rest, mut scopes) = (Vec::new(), text, SCOPES.map(|(_, naming)| naming).to_vec());
        while !rest.is_empty() {
            if let Some(setting) = rest.strip_prefix("flags=") {
                let (flags, after) = setting.split_once(';').unwrap_or((setting, ""));
                scopes.clear();
                flags.chars().try_for_each(|flag| set_scope(&mut scopes, flag))?;
                rest = after;
                continue;
            }
            let mut letters = rest.strip_prefix('s').ok_or_else(invalid)?.chars();
            let delimiter = letters.next().ok_or_else(invalid)?;
            let (pattern, after) = field(letters.as_str(), delimiter).ok_or_else(invalid)?;
            let (replacement, after) = field(after, delimiter).ok_or_else(invalid)?;
            let (flags, after) = after.split_once(';').unwrap_or((after, ""));
            let pattern = translated(pattern, flags.contains('x')).ok_or_else(invalid)?;
            all.push(Self::new(&pattern, replacement, flags, scopes.clone())?);
            rest = after;
        }
        Ok(all)
    }

    fn new(pattern: &str, replacement: &str, flags: &str, mut applies_to: Vec<Naming>) -> Result<Self> {
        let regex = Regex::new(pattern, Flags { ignore_case: flags.contains('i'), dot_all: true, ..Flags::default() })?;
        let replacement = pieces(replacement)?;
        if replacement.iter().any(|piece| matches!(piece, Piece::Group(group) if *group > regex.group_count())) {
            fail!("--transform names a group that its expression lacks");
        }
        let mut scopes = flags.chars().filter(|flag| !flag.is_ascii_digit() && !"gix".contains(*flag));
        scopes.try_for_each(|flag| set_scope(&mut applies_to, flag))?;
        let first = flags.matches(char::is_numeric).collect::<String>().parse().unwrap_or(1).max(1);
        Ok(Self { regex, replacement, first, is_global: flags.contains('g'), applies_to })
    }

    pub fn apply(&self, name: String, naming: Naming) -> Result<String> {
        if !self.applies_to.contains(&naming) {
            return Ok(name);
        }
        let mut number = 0;
        let replacement = |found: &Match| {
            number += 1;
            if number < self.first {
                return found.as_str().to_owned();
            }
            let text = |piece: &Piece| match piece {
                Piece::Letter(letter) => letter.to_string(),
                Piece::Group(group) => found.group(*group).unwrap_or_default().to_owned(),
            };
            self.replacement.iter().map(text).collect()
        };
        Ok(self.regex.sub_with(&name, if self.is_global { 0 } else { self.first }, replacement)?.0)
    }
}
