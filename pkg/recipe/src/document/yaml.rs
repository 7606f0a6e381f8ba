use std::sync::Arc;

use zester_value::Value;
use zester_value::yaml::{Event, Properties, Reader, Style};

use super::{Data, MAX_DEPTH, Node, at};
use crate::{Result, invalid};

pub fn parse(file: &Arc<str>, text: &str) -> Result<Node> {
    let mut parser = Parser { reader: Reader::new(text), file, text };
    let root = parser.node(0)?.ok_or_else(|| invalid(&at(file, 1), "the recipe is empty"))?;
    parser.node(0)?.map_or(Ok(root), |second| Err(second.invalid("a recipe is one document")))
}

struct Parser<'a> {
    reader: Reader<'a>,
    file: &'a Arc<str>,
    text: &'a str,
}

impl Parser<'_> {
    /// `None` at the end of a list, a mapping or the text.
    fn node(&mut self, depth: usize) -> Result<Option<Node>> {
        let (file, text) = (self.file, self.text);
        let (event, line) = self.reader.next_event().map_err(|error| {
            invalid(
                &at(file, error.line),
                format!("{}{}", error.message, instance_hint(text, error.line).unwrap_or_default()),
            )
        })?;
        let origin = at(file, line);
        let data = match event {
            _ if depth > MAX_DEPTH => return Err(invalid(&origin, format!("values nest more than {MAX_DEPTH} deep"))),
            Event::DocumentStart | Event::DocumentEnd => return self.node(depth),
            Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
            Event::Scalar { text, style, properties: Properties { anchor: None, tag: None } } => {
                let value = if style == Style::Plain { plain(text) } else { Some(text.into()) };
                Data::Scalar(value.ok_or_else(|| invalid(&origin, "a number must be finite, and fit in 64 bits"))?)
            }
            Event::SequenceStart { properties: Properties { anchor: None, tag: None }, .. } => {
                Data::List(std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_>>()?)
            }
            Event::MappingStart { properties: Properties { anchor: None, tag: None }, .. } => {
                self.mapping(depth + 1)?
            }
            _ => return Err(invalid(&origin, "a recipe may not use anchors, aliases or tags")),
        };
        Ok(Some(Node { origin, data }))
    }

    fn mapping(&mut self, depth: usize) -> Result<Data> {
        let mut entries: Vec<(String, Node)> = Vec::new();
        while let Some(key) = self.node(depth)? {
            let name = key
                .text("a key")
                .map_err(|_| key.invalid("a key must be a string; quote a value that starts with {{"))?;
            if name == "<<" {
                return Err(key.invalid("a recipe may not use merge keys"));
            }
            if entries.iter().any(|(known, _)| known == name) {
                return Err(key.invalid("a key is repeated"));
            }
            let data = self.node(depth)?.ok_or_else(|| key.invalid("a value is missing"))?.data;
            entries.push((name.to_owned(), Node { origin: key.origin.clone(), data }));
        }
        Ok(Data::Map(entries))
    }
}

/// YAML 1.2's core types, which agree with TOML's: `yes` is a string. `None` for a number out of range.
fn plain(text: &str) -> Option<Value> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::None,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ if [".inf", ".nan"].contains(&digits.to_lowercase().as_str()) => return None,
        _ if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') => text.into(),
        _ if digits.bytes().all(|byte| byte.is_ascii_digit()) => text.parse::<i64>().ok()?.into(),
        _ => match text.parse::<f64>() {
            Ok(number) => number.is_finite().then_some(number)?.into(),
            Err(_) => text.into(),
        },
    })
}

/// `depends_on: [tool[0]]` looks right, and is not YAML.
fn instance_hint(text: &str, line: u32) -> Option<String> {
    let line = text.lines().nth(usize::try_from(line).ok()?.checked_sub(1)?)?;
    let mut words = line.split_once("depends_on")?.1.split([' ', ',']).map(|word| word.trim_start_matches('['));
    let (id, rest) = words
        .find_map(|word| word.split_once('[').filter(|(id, _)| !id.is_empty() && !id.contains(['"', '\'', ':'])))?;
    Some(format!(". Inside brackets, quote the instance id: \"{id}[{}]\"", rest.split_once(']')?.0))
}
