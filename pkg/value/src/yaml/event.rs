use super::Error;

/// A reader of YAML text.
pub trait Events {
    /// The next event and its line.
    fn next(&mut self) -> Result<(Event<'_>, u32), Error>;
}

/// One step through a YAML stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    DocumentStart,
    DocumentEnd,
    Alias(&'a str),
    Scalar { text: &'a str, style: Style, properties: Properties<'a> },
    SequenceStart { flow: bool, properties: Properties<'a> },
    SequenceEnd,
    MappingStart { flow: bool, properties: Properties<'a> },
    MappingEnd,
    StreamEnd,
}

/// What may stand in front of a node: `&anchor !tag`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Properties<'a> {
    pub anchor: Option<&'a str>,
    /// In full: `!!str` is `tag:yaml.org,2002:str`.
    pub tag: Option<&'a str>,
}

/// How a scalar is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
}
