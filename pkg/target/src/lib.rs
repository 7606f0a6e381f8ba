//! Which minions a target names: by id, grain, pillar, address or nodegroup, alone or combined.

mod compound;
mod data;
mod kind;

use zester_pattern::{Cidr, Flags, Regex, glob};
use zester_value::{Dict, Value};

use data::{Comparison, DataQuery, Source};
pub use kind::Kind;

/// What separates the parts of a grain or pillar target unless the caller says otherwise.
pub const DELIMITER: &str = ":";

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("unknown target type `{0}`")]
    UnknownKind(String),
    #[error("`{0}` targets are not supported")]
    Unsupported(String),
    #[error("a target must be text or a list, not {0}")]
    NotText(&'static str),
    #[error("the target `{expression}` needs a key and a value, as in `os{delimiter}Debian`")]
    NoValue { expression: String, delimiter: String },
    #[error("a grain or pillar target may have at most {0} parts")]
    TooManyParts(usize),
    #[error("invalid compound target: {0}")]
    Compound(String),
    #[error("there is no nodegroup `{0}`")]
    UnknownNodegroup(String),
    #[error("the nodegroup `{0}` includes itself")]
    NodegroupCycle(String),
    #[error(transparent)]
    Pattern(#[from] zester_pattern::Error),
}

/// A minion as targets see it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a str,
    pub grains: &'a Dict,
    pub pillar: &'a Dict,
}

#[derive(Debug, Clone)]
pub struct Target(Node);

#[derive(Debug, Clone)]
enum Node {
    Glob(String),
    Pcre(Box<Regex>),
    List(std::collections::BTreeSet<String>),
    Data(Source, DataQuery),
    Network(Cidr),
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
}

impl Target {
    pub fn parse(expression: &str, kind: Kind, nodegroups: &Dict, delimiter: &str) -> Result<Self, Error> {
        Node::parse(expression, kind, nodegroups, delimiter).map(Self)
    }

    /// As [`parse`](Self::parse) for a target from a job or a top file, which may be a list of ids or of words.
    pub fn from_value(expression: &Value, kind: Kind, nodegroups: &Dict, delimiter: &str) -> Result<Self, Error> {
        let items = expression.to_vec().map(|items| items.iter().map(Value::to_string).collect::<Vec<_>>());
        match (items, expression) {
            (Some(words), _) if kind.is_compound() => compound::parse(words, kind, nodegroups).map(Self),
            (Some(ids), _) if matches!(kind, Kind::List | Kind::Glob) => {
                Ok(Self(Node::List(ids.into_iter().collect())))
            }
            (Some(_), _) | (_, Value::None | Value::Dict(_)) => Err(Error::NotText(expression.kind())),
            (None, _) => Self::parse(&expression.to_string(), kind, nodegroups, delimiter),
        }
    }

    pub fn matches(&self, subject: &Subject) -> bool {
        self.0.matches(subject)
    }

    /// Whether the answer can depend on the subject's grains.
    pub fn reads_grains(&self) -> bool {
        self.0.reads(Source::Grains)
    }

    /// Whether the answer can depend on the subject's pillar.
    pub fn reads_pillar(&self) -> bool {
        self.0.reads(Source::Pillar)
    }

    /// The ids that its lists ask for by name. Those that it leaves out with `not` are not among them.
    pub fn listed_ids(&self) -> Vec<&str> {
        self.0.listed_ids()
    }
}

impl Node {
    fn parse(expression: &str, kind: Kind, nodegroups: &Dict, delimiter: &str) -> Result<Self, Error> {
        let data =
            |source, comparison| Ok::<_, Error>(Self::Data(source, DataQuery::new(expression, delimiter, comparison)?));
        Ok(match kind {
            Kind::Glob => Self::Glob(expression.into()),
            Kind::Pcre => Self::Pcre(Regex::new(expression, Flags::default())?.into()),
            Kind::List => Self::List(expression.split(',').map(|id| id.trim().into()).collect()),
            Kind::Grain => data(Source::Grains, Comparison::Glob)?,
            Kind::GrainPcre => data(Source::Grains, Comparison::Regex)?,
            Kind::Pillar => data(Source::Pillar, Comparison::Glob)?,
            Kind::PillarPcre => data(Source::Pillar, Comparison::Regex)?,
            Kind::PillarExact => data(Source::Pillar, Comparison::Exact)?,
            Kind::Ipcidr => Self::Network(expression.parse()?),
            Kind::Nodegroup => compound::parse(vec![format!("N@{expression}")], kind, nodegroups)?,
            Kind::Compound | Kind::CompoundPillarExact => {
                compound::parse(compound::words(expression), kind, nodegroups)?
            }
        })
    }

    fn matches(&self, subject: &Subject) -> bool {
        match self {
            Self::Glob(pattern) => glob::matches(pattern, subject.id),
            Self::Pcre(regex) => matches!(regex.match_start(subject.id), Ok(Some(_))),
            Self::List(ids) => ids.contains(subject.id),
            Self::Data(Source::Grains, query) => query.matches(subject.grains),
            Self::Data(Source::Pillar, query) => query.matches(subject.pillar),
            Self::Network(range) => {
                let addresses = subject.grains.get(if range.address.is_ipv4() { "ipv4" } else { "ipv6" });
                let addresses = addresses.and_then(|list| list.to_vec()).unwrap_or_default();
                addresses.iter().filter_map(|address| address.as_str()?.parse().ok()).any(|ip| range.contains(ip))
            }
            Self::Not(inner) => !inner.matches(subject),
            Self::All(parts) => parts.iter().all(|part| part.matches(subject)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(subject)),
        }
    }

    fn listed_ids(&self) -> Vec<&str> {
        match self {
            Self::List(ids) => ids.iter().map(String::as_str).filter(|id| !id.is_empty()).collect(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::listed_ids).collect(),
            _ => Vec::new(),
        }
    }

    fn reads(&self, wanted: Source) -> bool {
        match self {
            Self::Glob(_) | Self::Pcre(_) | Self::List(_) => false,
            Self::Data(source, _) => *source == wanted,
            Self::Network(_) => wanted == Source::Grains,
            Self::Not(inner) => inner.reads(wanted),
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|part| part.reads(wanted)),
        }
    }
}

#[cfg(test)]
mod tests;
