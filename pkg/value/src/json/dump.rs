use std::fmt::Write;

use super::Error;
use crate::compare::sort_by_keys;
use crate::{MAX_DEPTH, Undefined, Value, float_repr};

/// The default is `salt.utils.json.dumps`: one line, keys in their order, characters outside ASCII as they are.
#[derive(Clone, Debug, Default)]
pub struct DumpOptions {
    pub indent: Option<usize>,
    /// Keys of several types, which Python refuses to sort, are sorted as text.
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// What goes between items and after a key, in place of `", "` and `": "`.
    pub separators: Option<(String, String)>,
    /// Writes what JSON cannot hold as its `repr`, where otherwise that is an error.
    pub repr_fallback: bool,
}

const MAX_INDENT: usize = 1000;

/// The text has no final newline. Bytes that are UTF-8 are written as a string.
pub fn dump(value: &Value, options: &DumpOptions) -> Result<String, Error> {
    let separators = match &options.separators {
        Some((item, key)) => (item.as_str(), key.as_str()),
        None => (if options.indent.is_some() { "," } else { ", " }, ": "),
    };
    let mut dumper = Dumper { out: String::new(), options, separators };
    dumper.value(value, 0).map_err(|message| Error { line: 0, column: 0, message })?;
    Ok(dumper.out)
}

struct Dumper<'a> {
    out: String,
    options: &'a DumpOptions,
    separators: (&'a str, &'a str),
}

impl Dumper<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("the data holds itself, or nests more than {MAX_DEPTH} levels deep"));
        }
        match value {
            Value::List(list) => self.container(['[', ']'], list.items().iter(), depth, Self::value),
            Value::Tuple(items) => self.container(['[', ']'], items.iter(), depth, Self::value),
            Value::Dict(dict) if self.options.sort_keys => {
                let mut entries: Vec<_> = dict.iter().collect();
                if !sort_by_keys(&mut entries) {
                    entries.sort_by_cached_key(|(key, _)| key.to_string());
                }
                self.container(['{', '}'], entries.iter().map(|(key, value)| (key, value)), depth, Self::entry)
            }
            Value::Dict(dict) => self.container(['{', '}'], dict.table().iter(), depth, Self::entry),
            _ => self.scalar(value, ""),
        }
    }

    /// `quote` goes around what otherwise needs none.
    fn scalar(&mut self, value: &Value, quote: &str) -> Result<(), String> {
        let mut bare = |text: &str| self.out.extend([quote, text, quote]);
        match value {
            Value::None => bare("null"),
            Value::Bool(flag) => bare(if *flag { "true" } else { "false" }),
            Value::Int(number) => bare(itoa::Buffer::new().format(*number)),
            Value::Float(number) if number.is_finite() => bare(&float_repr(*number)),
            Value::Float(number) => bare(&float_repr(*number).replace("inf", "Infinity").replace("nan", "NaN")),
            _ => return self.text(value),
        }
        Ok(())
    }

    fn entry(&mut self, (key, value): (&Value, &Value), depth: usize) -> Result<(), String> {
        self.scalar(key, "\"")?;
        self.out.push_str(self.separators.1);
        self.value(value, depth)
    }

    fn container<T>(
        &mut self,
        [open, close]: [char; 2],
        items: impl ExactSizeIterator<Item = T>,
        depth: usize,
        write: impl Fn(&mut Self, T, usize) -> Result<(), String>,
    ) -> Result<(), String> {
        let is_empty = items.len() == 0;
        self.out.push(open);
        for (index, item) in items.enumerate() {
            if index > 0 {
                self.out.push_str(self.separators.0);
            }
            self.new_line(depth + 1);
            write(self, item, depth + 1)?;
        }
        if !is_empty {
            self.new_line(depth);
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if let Some(indent) = self.options.indent {
            const SPACES: &str = "                                ";
            let width = indent.min(MAX_INDENT) * depth;
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n(SPACES, width / SPACES.len()));
            self.out.push_str(&SPACES[..width % SPACES.len()]);
        }
    }

    fn text(&mut self, value: &Value) -> Result<(), String> {
        match (value.as_str().or_else(|| str::from_utf8(value.as_bytes()?).ok()), value) {
            (Some(text), _) => self.string(text),
            _ if self.options.repr_fallback => self.string(&format!("{value:?}")),
            (_, Value::Undefined(Undefined::Strict(message))) => return Err(message.to_string()),
            _ => return Err(format!("Object of type {} is not JSON serializable", value.type_name())),
        }
        Ok(())
    }

    fn string(&mut self, text: &str) {
        self.out.push('"');
        // Without an early exit, the compiler checks many bytes at once.
        if text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\')) {
            self.out.push_str(text);
        } else {
            self.escaped(text);
        }
        self.out.push('"');
    }

    fn escaped(&mut self, text: &str) {
        for c in text.chars() {
            match c {
                '"' | '\\' => self.out.extend(['\\', c]),
                ' '..='~' => self.out.push(c),
                '\n' => self.out.push_str("\\n"),
                '\r' => self.out.push_str("\\r"),
                '\t' => self.out.push_str("\\t"),
                '\u{8}' => self.out.push_str("\\b"),
                '\u{c}' => self.out.push_str("\\f"),
                '\u{7f}'.. if !self.options.ensure_ascii => self.out.push(c),
                _ => c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(self.out, "\\u{unit:04x}")),
            }
        }
    }
}
