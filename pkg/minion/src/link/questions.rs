//! What a job can ask about the master's files, as Salt's requests and their answers.

use std::collections::HashSet;
use std::sync::Arc;

use zester_fileserver::{Error, Listing, Result};
use zester_value::{Dict, Value, dict};
use zester_wire::file_view;

use super::cache::Checksum;

const EXAMINE: &str = "_file_hash_and_stat";
const SERVE: &str = "_serve_file";

pub(super) type Request = (&'static str, Dict);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Question {
    Environments,
    Listing { saltenv: String },
    File { saltenv: String, path: String },
}

#[derive(Clone)]
pub(super) enum Answer {
    Environments(Vec<String>),
    Listing(Arc<Listing>),
    File(Option<Original>),
}

/// A file on the master.
#[derive(Clone)]
pub(super) struct Original {
    /// What names it in a request.
    fields: Dict,
    pub checksum: Checksum,
    pub mode: Option<u32>,
    pub size: u64,
    /// The local copy has been seen to have the checksum.
    pub is_cached: bool,
}

impl Question {
    pub fn requests(&self) -> Vec<Request> {
        match self {
            Self::Environments => vec![("_file_envs", Dict::new())],
            Self::Listing { saltenv } => ["_file_list", "_dir_list", "_symlink_list"]
                .map(|command| (command, dict! { "saltenv" => saltenv, "prefix" => "" }))
                .into(),
            Self::File { saltenv, path } => {
                // Salt's master takes a `?` for the start of a query, unless the path has a `|` in front.
                let spellings = path.contains('?').then(|| format!("|{path}")).into_iter().chain([path.clone()]);
                spellings.map(|path| (EXAMINE, dict! { "path" => path, "saltenv" => saltenv })).collect()
            }
        }
    }

    /// From the replies to its own [`Self::requests`].
    pub fn answer(&self, requests: &[Request], replies: &[Value]) -> Result<Answer> {
        replies.iter().try_for_each(check)?;
        Ok(match (self, replies) {
            (Self::Environments, [all]) => Answer::Environments(names("_file_envs", all)?),
            (Self::Listing { .. }, [files, dirs, links]) => Answer::Listing(listing(files, dirs, links)?.into()),
            _ => {
                let found = requests.iter().zip(replies).map(|((_, fields), reply)| Original::read(fields, reply));
                Answer::File(found.filter_map(Result::transpose).next().transpose()?)
            }
        })
    }

    /// Whether the answer may be another once a file or folder of this name has changed.
    pub fn concerns(&self, name: &str) -> bool {
        match self {
            Self::File { path, .. } => path.split('/').any(|part| part == name),
            Self::Environments | Self::Listing { .. } => true,
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Environments => Vec::<Value>::new().into(),
            Self::Listing { saltenv } => vec![saltenv].into(),
            Self::File { saltenv, path } => vec![saltenv, path].into(),
        }
    }

    pub fn from_value(value: &Value) -> Option<Self> {
        match &value.to_vec()?[..] {
            [] => Some(Self::Environments),
            [saltenv] => Some(Self::Listing { saltenv: saltenv.as_str()?.into() }),
            [saltenv, path] => Some(Self::File { saltenv: saltenv.as_str()?.into(), path: path.as_str()?.into() }),
            _ => None,
        }
    }
}

impl Original {
    fn read(fields: &Dict, reply: &Value) -> Result<Option<Self>> {
        let reply = reply.to_vec().ok_or_else(|| unexpected(EXAMINE))?;
        let [hash, status] = &reply[..] else { return Err(unexpected(EXAMINE)) };
        if !hash.is_true() {
            return Ok(None);
        }
        let mode = status.traverse("0", ":").and_then(|mode| u32::try_from(mode.as_i64()? & 0o7777).ok());
        let size = status.traverse("6", ":").and_then(|size| size.as_i64()?.try_into().ok()).unwrap_or(0);
        let checksum = Checksum::from_value(hash).ok_or_else(|| unexpected(EXAMINE))?;
        Ok(Some(Self { fields: fields.clone(), checksum, mode, size, is_cached: false }))
    }

    pub fn chunk_request(&self, offset: u64) -> Request {
        let fields = self.fields.shallow_copy();
        fields.insert("loc", offset);
        (SERVE, fields)
    }
}

/// The content in the reply to a [`Original::chunk_request`].
pub(super) fn chunk(reply: &Value) -> Result<Value> {
    check(reply)?;
    reply.get("data").filter(|data| data.as_bytes().is_some()).ok_or_else(|| unexpected(SERVE))
}

pub(super) fn check(reply: &Value) -> Result<()> {
    reply.get(file_view::FAULT).map_or(Ok(()), |fault| Err(Error::Master(fault.to_string())))
}

/// Any other reply is an error: taken for an empty list, it could make a state delete files.
fn names(command: &str, reply: &Value) -> Result<Vec<String>> {
    Ok(reply.to_vec().ok_or_else(|| unexpected(command))?.iter().map(Value::to_string).collect())
}

fn listing(files: &Value, dirs: &Value, links: &Value) -> Result<Listing> {
    let (mut files, mut dirs) = (names("_file_list", files)?, names("_dir_list", dirs)?);
    dirs.retain(|dir| dir != ".");
    files.sort();
    dirs.sort();
    let parents: HashSet<_> = files.iter().chain(&dirs).filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
    let empty_dirs = dirs.iter().filter(|dir| !parents.contains(dir.as_str())).cloned().collect();
    let links = links.as_dict().cloned().unwrap_or_default();
    let links = links.iter().map(|(link, target)| (link.to_string(), target.to_string())).collect();
    Ok(Listing { files, dirs, empty_dirs, links })
}

pub(super) fn unexpected(command: &str) -> Error {
    Error::Master(format!("its answer to {command} is not what the protocol says"))
}
