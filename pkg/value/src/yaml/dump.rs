use std::sync::Arc;

use base64::Engine;
use foldhash::HashMap;

use super::libyaml::Writer;
use super::scalar::Kind;
use super::{Error, Event, Properties, Style};
use crate::compare::sort_by_keys;
use crate::{MAX_DEPTH, Undefined, Value, float_repr};

/// The default is `salt.utils.yaml.safe_dump`.
#[derive(Clone, Debug)]
pub struct DumpOptions {
    pub flow: Flow,
    pub sort_keys: SortKeys,
    /// From 2 to 9.
    pub indent: i32,
    /// The column after which lines wrap. Negative for no wrapping.
    pub width: i32,
    /// Whether characters outside ASCII are written as they are, or escaped.
    pub allow_unicode: bool,
    /// Whether a list or mapping that occurs twice is written once, with an anchor.
    pub anchors: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    pub verbatim: Verbatim,
}

/// The strings of a loaded document that stand for dates or huge integers, which quotes would turn into text. They are
/// known by identity, since the same text may also be there in quotes.
#[derive(Clone, Debug, Default)]
pub struct Verbatim(HashMap<usize, Arc<str>>);

impl Verbatim {
    pub(super) fn add(&mut self, text: &Arc<str>) {
        self.0.insert(text.as_ptr().addr(), text.clone());
    }

    fn has(&self, text: &str) -> bool {
        self.0.contains_key(&text.as_ptr().addr())
    }
}

/// Which lists and mappings are written in brackets: PyYAML's `default_flow_style`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// `True`
    Always,
    /// `False`
    Never,
    /// `None`: those that hold only scalars.
    Leaves,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKeys {
    /// As Salt's `yaml` serializer does.
    Always,
    Never,
    /// As `safe_dump` does: an `OrderedDict` keeps its order.
    UnlessOrdered,
}

impl Default for DumpOptions {
    fn default() -> Self {
        Self {
            flow: Flow::Leaves,
            sort_keys: SortKeys::UnlessOrdered,
            indent: 2,
            width: 80,
            allow_unicode: true,
            anchors: true,
            explicit_start: false,
            explicit_end: false,
            verbatim: Verbatim::default(),
        }
    }
}

impl DumpOptions {
    pub fn block() -> Self {
        Self { flow: Flow::Never, ..Self::default() }
    }

    pub fn flow() -> Self {
        Self { flow: Flow::Always, ..Self::default() }
    }
}

/// Writes one document, which ends with a newline.
pub fn dump(value: &Value, options: &DumpOptions) -> Result<String, Error> {
    let mut out = Vec::new();
    let mut dumper = Dumper { writer: Writer::new(&mut out, options), options, seen: HashMap::default(), anchors: 0 };
    if options.anchors {
        dumper.find_repeats(value, 0)?;
    }
    dumper.writer.write(Event::DocumentStart)?;
    dumper.node(value, 0)?;
    dumper.writer.write(Event::DocumentEnd)?;
    dumper.writer.write(Event::StreamEnd)?;
    drop(dumper);
    String::from_utf8(out).map_err(|error| Error::new(0, error.to_string()))
}

enum Seen {
    Once,
    Repeated { anchor: String, written: bool },
}

struct Dumper<'a> {
    writer: Writer<'a>,
    options: &'a DumpOptions,
    seen: HashMap<usize, Seen>,
    anchors: usize,
}

fn identity(value: &Value) -> Option<usize> {
    match value {
        Value::List(list) => Some(list.identity()),
        Value::Dict(dict) => Some(dict.identity()),
        Value::Tuple(items) if !items.is_empty() => Some(items.as_ptr() as usize),
        _ => None,
    }
}

impl Dumper<'_> {
    /// The items of a list, or the keys and values of a mapping in turn. `None` for a scalar.
    fn children(&self, value: &Value, depth: usize) -> Result<Option<Vec<Value>>, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::new(0, format!("the data nests more than {MAX_DEPTH} levels deep")));
        }
        let Value::Dict(dict) = value else { return Ok(value.to_vec()) };
        let mut entries: Vec<_> = dict.iter().collect();
        match self.options.sort_keys {
            SortKeys::Never => {}
            SortKeys::UnlessOrdered if dict.is_ordered() => {}
            _ => _ = sort_by_keys(&mut entries),
        }
        Ok(Some(entries.into_iter().flat_map(<[Value; 2]>::from).collect()))
    }

    fn find_repeats(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        let Some(identity) = identity(value) else { return Ok(()) };
        match self.seen.get_mut(&identity) {
            Some(seen @ Seen::Once) => {
                self.anchors += 1;
                *seen = Seen::Repeated { anchor: format!("id{:03}", self.anchors), written: false };
            }
            Some(_) => {}
            None => {
                self.seen.insert(identity, Seen::Once);
                for child in self.children(value, depth)?.unwrap_or_default() {
                    self.find_repeats(&child, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn node(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        let anchor = match identity(value).and_then(|identity| self.seen.get_mut(&identity)) {
            Some(Seen::Repeated { anchor, written: true }) => return self.writer.write(Event::Alias(anchor)),
            Some(Seen::Repeated { anchor, written }) => {
                *written = true;
                Some(anchor.clone())
            }
            _ => None,
        };
        let Some(children) = self.children(value, depth)? else { return self.scalar(value) };
        let is_block =
            |child: &Value| matches!(child, Value::List(_) | Value::Tuple(_) | Value::Dict(_) | Value::Bytes(_));
        let flow = match self.options.flow {
            Flow::Always => true,
            Flow::Never => false,
            Flow::Leaves => !children.iter().any(is_block),
        };
        let properties = Properties { anchor: anchor.as_deref(), tag: None };
        let (start, end) = match value {
            Value::Dict(_) => (Event::MappingStart { flow, properties }, Event::MappingEnd),
            _ => (Event::SequenceStart { flow, properties }, Event::SequenceEnd),
        };
        self.writer.write(start)?;
        children.iter().try_for_each(|child| self.node(child, depth + 1))?;
        self.writer.write(end)
    }

    fn scalar(&mut self, value: &Value) -> Result<(), Error> {
        let (mut style, mut properties) = (Style::Plain, Properties::default());
        let text = match value {
            Value::None => "null".to_owned(),
            Value::Bool(flag) => flag.to_string(),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => float_text(*number),
            Value::Str(text) | Value::Markup(text) => {
                // The emitter turns to double quotes by itself where single ones will not do.
                if Kind::of_plain(text) != Kind::Str && !self.options.verbatim.has(text) {
                    style = Style::SingleQuoted;
                }
                text.to_string()
            }
            Value::Bytes(bytes) => {
                (style, properties.tag) = (Style::Literal, Some("tag:yaml.org,2002:binary"));
                bytes.chunks(57).map(|line| base64::prelude::BASE64_STANDARD.encode(line) + "\n").collect()
            }
            Value::Undefined(Undefined::Strict(message)) => return Err(Error::new(0, &**message)),
            _ => "NULL".to_owned(),
        };
        self.writer.write(Event::Scalar { text: &text, style, properties })
    }
}

/// YAML 1.1 takes a number for a float only if it has a point.
fn float_text(number: f64) -> String {
    match float_repr(number) {
        text if text.contains('.') => text,
        text if number.is_finite() => text.replacen('e', ".0e", 1),
        text => text.replace("inf", ".inf").replace("nan", ".nan"),
    }
}
