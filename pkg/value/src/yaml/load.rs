use foldhash::HashMap;

use super::event::Events;
use super::lines::{Lines, Mark};
use super::quick::Quick;
use super::scalar::{Kind, TAG_PREFIX};
use super::{Error, Event, Properties, Reader, Style, Verbatim};
use crate::{Dict, MAX_DEPTH, Table, Value};

const MAX_BYTES: usize = 128 << 20;
/// How much aliases may add to a document, counting a node as `NODE_WEIGHT` bytes plus its text.
const MAX_EXPANSION: usize = 64 << 20;
const NODE_WEIGHT: usize = 32;

/// Reads one document. Empty text is `None`.
pub fn load(text: &str) -> Result<Value, Error> {
    Ok(load_marked(text, false)?.value)
}

/// As [`load`], with every mapping an `OrderedDict`, as in SLS files and pillar.
pub fn load_ordered(text: &str) -> Result<Value, Error> {
    Ok(load_marked(text, true)?.value)
}

/// Reads one document, and the line of each key and list item in it.
pub fn load_marked(text: &str, ordered: bool) -> Result<Marked, Error> {
    check_size(text)?;
    // libyaml reads what the quick reader does not, and has the last word on every error.
    document(Quick::new(text), ordered, None).or_else(|_| document(Reader::new(text), ordered, None))
}

/// Reads another program's file by YAML's own rules, where Salt's differ: `0640` is octal, and of two equal keys the
/// last counts. With the [`Verbatim`], it is written back with the values that it had.
pub fn load_foreign(text: &str) -> Result<(Value, Verbatim), Error> {
    let mut verbatim = Verbatim::default();
    check_size(text)?;
    Ok((document(Reader::new(text), false, Some(&mut verbatim))?.value, verbatim))
}

fn check_size(text: &str) -> Result<(), Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::new(1, format!("the document is larger than {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

fn document(reader: impl Events, ordered: bool, foreign: Option<&mut Verbatim>) -> Result<Marked, Error> {
    let mut loader =
        Loader { reader, ordered, foreign, anchors: HashMap::default(), expansion: 0, lines: Lines::default() };
    if loader.reader.next()?.0 == Event::StreamEnd {
        return Ok(Marked::default());
    }
    let root = loader.required_node(0)?;
    loader.lines.root = root.mark;
    loader.reader.next()?;
    match loader.reader.next()? {
        (Event::StreamEnd, _) => Ok(Marked { value: root.value, lines: loader.lines }),
        (_, line) => Err(Error::new(line, "expected a single document in the stream, but found another")),
    }
}

#[derive(Clone, Debug, Default)]
pub struct Marked {
    pub value: Value,
    pub lines: Lines,
}

impl Marked {
    pub fn line_of(&self, path: &[&Value]) -> Option<u32> {
        self.lines.line_of(&self.value, path)
    }
}

/// What a node amounts to with its aliases written out.
#[derive(Clone, Copy)]
struct Extent {
    weight: usize,
    height: usize,
}

impl Extent {
    const EMPTY: Self = Self { weight: NODE_WEIGHT, height: 0 };

    fn hold(&mut self, child: Self) {
        self.weight += child.weight;
        self.height = self.height.max(child.height + 1);
    }
}

struct Node {
    value: Value,
    mark: Mark,
    extent: Extent,
    is_merge_key: bool,
}

struct Loader<'a, R> {
    reader: R,
    /// Set for another program's file.
    foreign: Option<&'a mut Verbatim>,
    ordered: bool,
    /// The line of each anchor, and its node once that has ended.
    anchors: HashMap<String, (u32, Option<(Value, Extent)>)>,
    expansion: usize,
    lines: Lines,
}

impl<R: Events> Loader<'_, R> {
    fn required_node(&mut self, depth: usize) -> Result<Node, Error> {
        self.node(depth, false)?.ok_or_else(|| Error::new(1, "expected a value"))
    }

    /// The next node, or `None` where the enclosing list or mapping ends.
    fn node(&mut self, depth: usize, is_key: bool) -> Result<Option<Node>, Error> {
        let (event, line) = self.reader.next()?;
        let (properties, is_mapping, scalar) = match event {
            Event::Scalar { text, style, properties: Properties { anchor: None, tag } } => {
                return scalar(text, style, tag, is_key, line, self.foreign.as_deref_mut()).map(Some);
            }
            Event::Scalar { text, style, properties } => (
                properties,
                false,
                Some(scalar(text, style, properties.tag, is_key, line, self.foreign.as_deref_mut())?),
            ),
            Event::SequenceStart { properties, .. } => (properties, false, None),
            Event::MappingStart { properties, .. } => (properties, true, None),
            Event::Alias(name) => {
                let name = name.to_owned();
                return self.alias(&name, line, depth).map(Some);
            }
            _ => return Ok(None),
        };
        let (anchor, tag) = (properties.anchor.map(str::to_owned), properties.tag.map(str::to_owned));
        if let Some(name) = &anchor
            && let Some((first, _)) = self.anchors.insert(name.clone(), (line, None))
        {
            return Err(Error::quoting(
                line,
                "found duplicate anchor '",
                name,
                &format!("', first defined on line {first}"),
            ));
        }
        let node = match scalar {
            Some(node) => node,
            None if depth >= MAX_DEPTH => return Err(too_deep(line)),
            None if is_mapping => tagged(self.mapping(line, depth)?, tag.as_deref())?,
            None => tagged(self.sequence(line, depth)?, tag.as_deref())?,
        };
        if let Some(name) = anchor {
            self.anchors.insert(name, (line, Some((node.value.clone(), node.extent))));
        }
        Ok(Some(node))
    }

    fn alias(&mut self, name: &str, line: u32, depth: usize) -> Result<Node, Error> {
        let (value, extent) = match self.anchors.get(name) {
            Some((_, Some(node))) => node.clone(),
            Some(_) => return Err(Error::new(line, "found an alias inside the node that it names")),
            None => return Err(Error::new(line, "found undefined alias: quote a value that starts with `*`")),
        };
        self.expansion += extent.weight;
        if self.expansion > MAX_EXPANSION {
            return Err(Error::new(line, format!("aliases expand to more than {} MiB", MAX_EXPANSION >> 20)));
        }
        if depth + extent.height > MAX_DEPTH {
            return Err(too_deep(line));
        }
        Ok(Node { value, mark: Mark::at(line), extent, is_merge_key: false })
    }

    fn sequence(&mut self, line: u32, depth: usize) -> Result<Node, Error> {
        let (mut items, mut marks, mut extent) = (Vec::new(), Vec::new(), Extent::EMPTY);
        while let Some(item) = self.node(depth + 1, false)? {
            extent.hold(item.extent);
            items.push(item.value);
            marks.push(item.mark);
        }
        items.shrink_to_fit();
        Ok(Node {
            value: Value::List(items.into()),
            mark: self.lines.parent(line, &marks),
            extent,
            is_merge_key: false,
        })
    }

    fn mapping(&mut self, line: u32, depth: usize) -> Result<Node, Error> {
        let (mut own, mut extent) =
            (Mapping { allows_repeats: self.foreign.is_some(), ..Mapping::default() }, Extent::EMPTY);
        let mut merged = Vec::new();
        while let Some(key) = self.node(depth + 1, true)? {
            let node = self.required_node(depth + 1)?;
            extent.hold(key.extent);
            extent.hold(node.extent);
            if key.is_merge_key {
                merged.extend(merge_sources(&node.value, key.mark.line)?);
            } else {
                own.add(key.value, node.value, node.mark.moved_to(key.mark.line))?;
            }
        }
        let Mapping { entries, marks, .. } = if merged.is_empty() { own } else { own.after(merged)? };
        let dict = Dict::from_table(entries, self.ordered);
        Ok(Node { value: dict.into(), mark: self.lines.parent(line, &marks), extent, is_merge_key: false })
    }
}

#[derive(Default)]
struct Mapping {
    entries: Table,
    marks: Vec<Mark>,
    allows_repeats: bool,
}

impl Mapping {
    fn add(&mut self, key: Value, value: Value, mark: Mark) -> Result<(), Error> {
        if !key.is_hashable() {
            let message = format!("found {} as a key: quote a value that starts with `{{{{` or `[`", key.kind());
            return Err(Error::new(mark.line, message));
        }
        if let (first, Some(_)) = self.entries.insert(key.clone(), value) {
            if self.allows_repeats {
                return Ok(());
            }
            let first = self.marks.get(first).map_or(0, |first| first.line);
            let after = format!("', first used on line {first}");
            return Err(Error::quoting(mark.line, "found conflicting ID '", &key.to_string(), &after));
        }
        self.marks.push(mark);
        Ok(())
    }

    /// Merged keys come first, and the mapping's own keys win.
    fn after(self, merged: Vec<(Dict, u32)>) -> Result<Self, Error> {
        let mut all = Self { allows_repeats: self.allows_repeats, ..Self::default() };
        for (source, line) in merged {
            for (key, value) in source.iter().filter(|(key, _)| self.entries.find(key).is_none()) {
                all.add(key, value, Mark::at(line))?;
            }
        }
        all.entries.extend(self.entries.iter().map(|(key, value)| (key.clone(), value.clone())));
        all.marks.extend(self.marks);
        Ok(all)
    }
}

fn merge_sources(value: &Value, line: u32) -> Result<Vec<(Dict, u32)>, Error> {
    let sources = value.to_vec().unwrap_or_else(|| vec![value.clone()]);
    let source = |source: &Value| match source {
        Value::Dict(dict) => Ok((dict.clone(), line)),
        other => Err(Error::new(line, format!("expected a mapping for merging, but found {}", other.kind()))),
    };
    sources.iter().rev().map(source).collect()
}

fn scalar(
    text: &str,
    style: Style,
    tag: Option<&str>,
    is_key: bool,
    line: u32,
    foreign: Option<&mut Verbatim>,
) -> Result<Node, Error> {
    let kind = match tag {
        None if style != Style::Plain => Kind::Str,
        Some("!") if text.is_empty() && style == Style::Plain => Kind::Str,
        None | Some("!") => Kind::of_plain(text),
        Some(tag) => Kind::of_tag(tag).ok_or_else(|| unknown_tag(tag, "a scalar", line))?,
    };
    let value = match kind {
        Kind::Merge | Kind::Default if is_key => text.into(),
        // With a sign, a leading zero means octal to Salt too.
        Kind::Int if foreign.is_some() && text.starts_with('0') => {
            kind.construct(&format!("+{text}")).map_err(|message| Error::new(line, message))?
        }
        _ => kind.construct(text).map_err(|message| Error::new(line, message))?,
    };
    if let (Some(verbatim), Kind::Timestamp | Kind::Int, Value::Str(text)) = (foreign, kind, &value) {
        verbatim.add(text);
    }
    let extent = Extent { weight: NODE_WEIGHT + text.len(), height: 0 };
    Ok(Node { value, mark: Mark::at(line), extent, is_merge_key: kind == Kind::Merge })
}

fn tagged(mut node: Node, tag: Option<&str>) -> Result<Node, Error> {
    let Some(tag) = tag.filter(|tag| *tag != "!") else { return Ok(node) };
    match (tag.strip_prefix(TAG_PREFIX), &node.value) {
        (Some("map" | "omap"), Value::Dict(_)) | (Some("seq"), Value::List(_)) => {}
        (Some("set"), Value::Dict(dict)) => node.value = dict.keys().collect(),
        _ => return Err(unknown_tag(tag, node.value.kind(), node.mark.line)),
    }
    Ok(node)
}

fn unknown_tag(tag: &str, kind: &str, line: u32) -> Error {
    // An unquoted password that starts with `!` reads as a tag, so only YAML's own tags are named.
    match tag.strip_prefix(TAG_PREFIX) {
        Some(name) => Error::quoting(line, "the tag `!!", name, &format!("` is not supported on {kind}")),
        None => Error::new(line, "found an unknown tag: quote a value that starts with `!`"),
    }
}

fn too_deep(line: u32) -> Error {
    Error::new(line, format!("the data nests more than {MAX_DEPTH} levels deep"))
}
