use super::Error;
use crate::{Dict, MAX_DEPTH, Table, Value, text};

/// Of two equal keys the later one wins.
pub fn load(text: &str) -> Result<Value, Error> {
    read(text, false)
}

/// As [`load`], with every object an `OrderedDict`.
pub fn load_ordered(text: &str) -> Result<Value, Error> {
    read(text, true)
}

fn read(text: &str, ordered: bool) -> Result<Value, Error> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut parser = Parser { rest: text, ordered };
    let outcome = parser.value(0).and_then(|value| {
        parser.skip_blanks();
        if parser.rest.is_empty() { Ok(value) } else { Err("Extra data") }
    });
    outcome.map_err(|message| {
        let done = text.strip_suffix(parser.rest).unwrap_or(text);
        let column = done.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Error { line: text::line_at(text.as_bytes(), done.len()), column, message: message.to_owned() }
    })
}

type Parsed<T> = Result<T, &'static str>;

struct Parser<'a> {
    rest: &'a str,
    ordered: bool,
}

impl<'a> Parser<'a> {
    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
    }

    fn take(&mut self, word: &str) -> bool {
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }

    fn take_token(&mut self, word: &str) -> bool {
        self.skip_blanks();
        self.take(word)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        if depth > MAX_DEPTH {
            return Err("The data nests too deeply");
        }
        if self.take_token("\"") {
            return self.string();
        }
        if self.take("[") {
            let mut items = Vec::new();
            self.members("]", |parser| parser.value(depth + 1).map(|item| items.push(item)))?;
            return Ok(Value::List(items.into()));
        }
        if self.take("{") {
            let mut entries = Table::default();
            self.members("}", |parser| parser.entry(depth + 1).map(|(key, value)| _ = entries.insert(key, value)))?;
            return Ok(Dict::from_table(entries, self.ordered).into());
        }
        let words = [
            ("null", Value::None),
            ("true", true.into()),
            ("false", false.into()),
            ("NaN", f64::NAN.into()),
            ("Infinity", f64::INFINITY.into()),
            ("-Infinity", f64::NEG_INFINITY.into()),
        ];
        words.into_iter().find(|(word, _)| self.take(word)).map_or_else(|| self.number(), |(_, value)| Ok(value))
    }

    fn members(&mut self, close: &str, mut member: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        if self.take_token(close) {
            return Ok(());
        }
        loop {
            member(self)?;
            if self.take_token(close) {
                return Ok(());
            }
            if !self.take(",") {
                return Err("Expecting ',' delimiter");
            }
        }
    }

    fn entry(&mut self, depth: usize) -> Parsed<(Value, Value)> {
        if !self.take_token("\"") {
            return Err("Expecting property name enclosed in double quotes");
        }
        let key = self.string()?;
        if self.take_token(":") { Ok((key, self.value(depth)?)) } else { Err("Expecting ':' delimiter") }
    }

    fn number(&mut self) -> Parsed<Value> {
        let start = self.rest;
        let text = self.take_while(|c| c.is_ascii_digit() || matches!(c, '-' | '+' | '.' | 'e' | 'E'));
        let digits = text.strip_prefix('-').unwrap_or(text);
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let is_json =
            digits.split('.').all(starts_with_digit) && !digits.strip_prefix('0').is_some_and(starts_with_digit);
        let number = text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Float)).ok().filter(|_| is_json);
        number.ok_or_else(|| {
            self.rest = start;
            "Expecting value"
        })
    }

    /// Reads what follows an opening quote.
    fn string(&mut self) -> Parsed<Value> {
        let mut out = String::new();
        loop {
            out.push_str(self.take_while(|c| c >= ' ' && c != '"' && c != '\\'));
            if self.take("\"") {
                return Ok(out.into());
            }
            if self.rest.starts_with("\\u") {
                let units: Vec<_> = std::iter::from_fn(|| self.code_unit()).collect();
                if units.is_empty() {
                    return Err("Invalid \\uXXXX escape");
                }
                out.push_str(&String::from_utf16_lossy(&units));
            } else if self.take("\\") {
                let escapes =
                    ["\"\"", "\\\\", "//", "b\u{8}", "f\u{c}", "n\n", "r\r", "t\t"].map(|pair| pair.split_at(1));
                out.push_str(escapes.iter().find(|(name, _)| self.take(name)).ok_or("Invalid \\escape")?.1);
            } else {
                return Err(if self.rest.is_empty() { "Unterminated string" } else { "Invalid control character" });
            }
        }
    }

    fn code_unit(&mut self) -> Option<u16> {
        let (digits, rest) = self.rest.strip_prefix("\\u")?.split_at_checked(4)?;
        let unit = u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
        self.rest = rest;
        Some(unit)
    }
}
