pub(crate) mod formats;

use zester_state::prelude::*;
use zester_value::merge::{Strategy, merge};
use zester_value::yaml::Verbatim;

use super::contents::Encoded;
use formats::Format;
use zester_kit::edit::TextFile;
use zester_kit::files::access::{Owners, Permissions};
use zester_kit::files::path;
use zester_kit::files::regular::{Checking, Regular, Replacing};
use zester_kit::files::work::{Body, Work};

/// Keeps data in a file, as YAML, JSON, TOML or INI.
#[derive(Params)]
#[params(lenient, unsupported = "deserializer_opts", no_effect = "env")]
pub struct Serialize {
    /// The file's absolute path.
    #[param(alias = "path")]
    name: String,
    /// The data.
    dataset: Option<Value>,
    /// The pillar key that holds the data.
    dataset_pillar: Option<String>,
    /// The format.
    #[param(default = "yaml", alias = "formatter")]
    serializer: Format,
    /// The format's options, such as `indent`, `sort_keys`, `default_flow_style` and `explicit_start`.
    #[param(default)]
    serializer_opts: Vec<Dict>,
    /// Merge the data into what a YAML or JSON file holds already.
    #[param(default)]
    merge_if_exists: bool,
    #[param(flatten)]
    owners: Owners,
    /// The mode.
    mode: Option<Permissions>,
    /// Make missing directories above the file.
    #[param(default)]
    makedirs: bool,
    /// Create the file if it is missing.
    #[param(default = true)]
    create: bool,
    #[param(flatten)]
    encoded: Encoded,
    #[param(flatten)]
    replacing: Replacing,
    #[param(flatten)]
    checking: Checking,
}

impl Serialize {
    fn dataset(&self, cx: &Context) -> Result<Value> {
        match (&self.dataset, &self.dataset_pillar) {
            (Some(dataset), Some(_)) if dataset.is_true() => {
                fail!("Only one of 'dataset' and 'dataset_pillar' is permitted")
            }
            (_, Some(key)) => {
                let found = Value::from(cx.pillar()?).traverse(key, ":").filter(|found| !found.is_none());
                found.ok_or_else(|| Error::new(format_args!("Pillar {key} does not exist")))
            }
            (Some(dataset), None) => Ok(dataset.clone()),
            (None, None) => fail!("Neither 'dataset' nor 'dataset_pillar' was defined"),
        }
    }

    /// `None` if the file holds all of the data already.
    fn merged(&self, cx: &Context, file: &Regular, dataset: Value) -> Result<Option<(Value, Verbatim)>> {
        let text = TextFile::read_as(&cx.host, file.path, self.encoded.encoding)?.text;
        let (existing, verbatim) =
            self.serializer.load(&text).map_err(|error| error.context("Failed to deserialize existing data"))?;
        let merged = match (&existing, &dataset) {
            (Value::None, _) => return Ok(Some((dataset, verbatim))),
            (Value::Dict(old), Value::Dict(new)) => merge(old, new, Strategy::Recurse, false).into(),
            _ if existing == dataset => dataset,
            _ => fail!("merge_if_exists needs mappings, and cannot merge {} into {}", dataset.kind(), existing.kind()),
        };
        Ok((merged != existing).then_some((merged, verbatim)))
    }
}

impl State for Serialize {
    type Change = Work;

    const TAKES_CHECK_CMD: bool = true;
    const WRITES_ITS_NAME: bool = true;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let path = path::absolute(cx, &self.name)?;
        if !self.create && cx.host.stat(&path)?.is_none() {
            return Ok(Check::holds(format!("File {} is not present and is not set for creation", path.display())));
        }
        let (dataset, access) = (self.dataset(cx)?, self.owners.resolve(cx, self.mode)?);
        let file = Regular::look(cx, &path, &self.replacing)?;
        file.refuse_other_kinds(cx)?;
        let data =
            if self.merge_if_exists { self.merged(cx, &file, dataset)? } else { Some((dataset, Verbatim::default())) };
        let options = self.serializer_opts.iter().flat_map(Dict::iter).collect();
        let has_encoding = self.encoded.encoding.is_some();
        let text = data.map(|(data, verbatim)| self.serializer.dump(cx, &data, &options, has_encoding, verbatim));
        let body = text.map(|text| self.encoded.bytes(text?)).transpose()?.map(Body::from);
        Ok(file.conclude(file.plan(cx, body, &access, self.makedirs.then_some(None))?, &self.checking))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
