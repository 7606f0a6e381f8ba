use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use zester_value::{Dict, Value, dict, merge};

use crate::files::Files;
use crate::paths::{self, Paths};
use crate::reader::Reader;
use crate::trees::Trees;
use crate::{
    Error, LogSettings, PythonSettings, Role, Roots, Setting, SignedMasters, SourceSettings, identity, unsupported,
};

/// Whose rules the user and group states follow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AccountMode {
    #[default]
    Zester,
    Salt,
    Strict,
}

impl Setting for AccountMode {
    const WANTED: &'static str = "zester, salt or strict";

    fn parse(value: &Value) -> Option<Self> {
        match value.as_str()? {
            "zester" => Some(Self::Zester),
            "salt" => Some(Self::Salt),
            "strict" => Some(Self::Strict),
            _ => None,
        }
    }
}

/// Where files and pillar come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum FileClient {
    #[default]
    Remote,
    Local,
}

impl Setting for FileClient {
    const WANTED: &'static str = "remote or local";

    fn parse(value: &Value) -> Option<Self> {
        match value.as_str()? {
            "remote" => Some(Self::Remote),
            "local" => Some(Self::Local),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MasterAddress {
    pub host: String,
    pub port: u16,
}

impl MasterAddress {
    /// `host`, `host:port`, an IPv6 address, or `[address]:port`.
    pub fn parse(text: &str, default_port: u16) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, port.parse().ok()?),
            _ => (text, default_port),
        };
        let host = host.trim_matches(['[', ']']);
        (!host.is_empty()).then(|| Self { host: host.into(), port })
    }
}

impl fmt::Display for MasterAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(out, "[{host}]:{port}") } else { write!(out, "{host}:{port}") }
    }
}

/// When the journal drops its oldest runs.
#[derive(Debug, Clone, Copy)]
pub struct JournalLimits {
    pub max_runs: usize,
    pub max_age: Duration,
    pub max_bytes: u64,
}

/// Clones share the dicts. There is no `Debug`: the settings can hold passwords.
#[derive(Clone)]
pub struct MinionSettings {
    pub id: String,
    /// Whether the id comes from the host's name.
    pub id_is_generated: bool,
    /// Where a generated id is kept, so that a renamed host stays the same minion.
    pub id_file: PathBuf,
    pub config_dir: PathBuf,
    /// Whether `config_dir` is Salt's own.
    pub uses_salt_config: bool,
    pub root_dir: PathBuf,
    pub pki_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub sock_dir: PathBuf,
    pub state_dir: PathBuf,
    pub journal_dir: PathBuf,
    pub journal: JournalLimits,
    pub log: LogSettings,
    pub safety: crate::SafetySettings,

    pub file_client: FileClient,
    pub file_roots: Roots,
    pub pillar_roots: Roots,
    pub sources: Arc<SourceSettings>,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub state_top: String,
    pub renderer: String,
    pub failhard: bool,
    pub test: bool,
    pub nodegroups: Dict,
    pub python: PythonSettings,
    /// The `grains` file, overridden by the `grains` setting.
    pub grains: Dict,
    /// `None` when unset, except that Salt's own configuration implies `Salt`.
    pub account_mode: Option<AccountMode>,
    /// The setting, else `$ZESTER_IDENTITY`, else `identity` in the configuration folder.
    pub age_identity: PathBuf,

    /// Tried in turn.
    pub masters: Vec<MasterAddress>,
    pub random_master: bool,
    pub master_finger: Option<String>,
    pub signed_masters: Option<SignedMasters>,
    /// The grains that a master may accept this minion's key by.
    pub autosign_grains: Vec<String>,
    pub keysize: u32,
    pub encryption_algorithm: String,
    pub signing_algorithm: String,
    pub acceptance_wait_time: Duration,
    pub random_reauth_delay: Duration,
    pub auth_timeout: Duration,
    pub request_channel_timeout: Duration,
    pub process_count_max: Option<usize>,
    /// The settings that `pass_to_ext_pillars` names, nested as they are in the file.
    pub for_external_pillars: Dict,

    /// Every setting with its default, the user's own included: Salt's `opts`.
    pub raw: Dict,
    /// One line for each setting that has no effect.
    pub warnings: Vec<String>,
}

impl MinionSettings {
    /// Reads `dir`, or by default `/etc/zester`, or `/etc/salt` if only that is set up.
    pub fn load(dir: Option<&Path>) -> Result<Self, Error> {
        let mut files = Files::load(dir, Role::Minion)?;
        let grains = files.read(&files.dir.join("grains"))?;
        Self::from_files(files, grains)
    }

    /// As if `values` were the whole configuration file.
    pub fn from_dict(values: Dict) -> Result<Self, Error> {
        Self::from_files(Files::given(values), Dict::new())
    }

    /// The settings of another process, from its `config_dir`, `raw` and `grains`.
    pub fn restore(config_dir: &Path, raw: Dict, grains: Dict) -> Result<Self, Error> {
        let mut files = Files::given(raw);
        files.dir = config_dir.into();
        Ok(Self { grains, ..Self::from_files(files, Dict::new())? })
    }

    pub(crate) fn from_files(files: Files, grains: Dict) -> Result<Self, Error> {
        let mut reader = Reader::new(files);
        let settings = Self::read(&mut reader, grains);
        reader.finish(settings)
    }

    /// What `--local` does.
    pub fn use_local_files(&mut self) {
        self.file_client = FileClient::Local;
        self.raw.extend(dict! { "file_client" => "local", "local" => true }.iter());
    }

    fn read(reader: &mut Reader, grains: Dict) -> Self {
        unsupported::check(reader, Role::Minion);
        let paths = Paths::read(reader, Role::Minion, paths::user_state_dir());
        let trees = Trees::read(reader, Role::Minion, &paths.cache);
        let (config_dir, uses_salt_config) = (reader.files.dir.clone(), reader.files.is_salts());
        let id_file = config_dir.join("minion_id");
        grains.extend(reader.get::<Dict>("grains", Dict::new()).iter());
        reader.fill(template_defaults(&config_dir));
        let environment = reader.raw().get("environment").filter(|name| name.as_str().is_some());
        let (id, id_is_generated) = identity::minion_id(reader, &id_file);
        Self {
            id,
            id_is_generated,
            journal_dir: paths::below(&paths.root, &reader.get::<PathBuf>("journal_dir", paths.state.join("journal"))),
            journal: JournalLimits {
                max_runs: reader.get("journal_max_runs", 100),
                max_age: Duration::from_secs(u64::from(reader.get::<u32>("journal_max_days", 90)) * 86_400),
                max_bytes: reader.get::<u64>("journal_max_mib", 1024).saturating_mul(1 << 20),
            },
            log: LogSettings::read(reader, &paths.root, "log_file"),
            safety: crate::SafetySettings::read(reader),
            file_client: reader.get("file_client", "remote"),
            file_roots: trees.file_roots,
            pillar_roots: trees.pillar_roots,
            sources: trees.sources,
            saltenv: reader.get("saltenv", environment),
            pillarenv: reader.get("pillarenv", ()),
            state_top: trees.state_top,
            renderer: trees.renderer,
            failhard: reader.get("failhard", false),
            test: reader.get("test", false),
            nodegroups: trees.nodegroups,
            python: trees.python,
            account_mode: reader.get("account_mode", uses_salt_config.then_some("salt")),
            age_identity: age_identity(reader, &config_dir),
            masters: masters(reader),
            random_master: reader.get::<bool>("random_master", false) | reader.get::<bool>("master_shuffle", false),
            master_finger: reader.get("master_finger", ""),
            signed_masters: SignedMasters::read(reader, &paths),
            autosign_grains: reader.given("autosign_grains").unwrap_or_default(),
            keysize: reader.get("keysize", 2048),
            encryption_algorithm: reader.get("encryption_algorithm", "OAEP-SHA1"),
            signing_algorithm: reader.get("signing_algorithm", "PKCS1v15-SHA1"),
            acceptance_wait_time: reader.get("acceptance_wait_time", 10),
            random_reauth_delay: reader.get("random_reauth_delay", 10),
            auth_timeout: reader.get("auth_timeout", 5),
            request_channel_timeout: reader.get("request_channel_timeout", 60),
            process_count_max: usize::try_from(reader.get::<i64>("process_count_max", -1)).ok().filter(|max| *max > 0),
            for_external_pillars: for_external_pillars(reader),
            root_dir: paths.root,
            pki_dir: paths.pki,
            cache_dir: paths.cache,
            sock_dir: paths.sockets,
            state_dir: paths.state,
            raw: reader.raw().clone(),
            warnings: reader.take_warnings(),
            id_file,
            config_dir,
            uses_salt_config,
            grains,
        }
    }
}

/// A minion called `local` with no configuration file.
impl Default for MinionSettings {
    fn default() -> Self {
        Self::read(&mut Reader::new(Files::given(dict! { "id" => "local" })), Dict::new())
    }
}

pub(crate) fn age_identity(reader: &mut Reader, config_dir: &Path) -> PathBuf {
    let default = std::env::var_os("ZESTER_IDENTITY").map_or_else(|| config_dir.join("identity"), PathBuf::from);
    config_dir.join(reader.get::<PathBuf>("age_identity", std::path::absolute(default).ok()))
}

fn masters(reader: &mut Reader) -> Vec<MasterAddress> {
    let (names, port): (Vec<String>, u16) = (reader.get("master", "salt"), reader.get("master_port", 4506));
    let kind: String = reader.get("master_type", "str");
    if kind == "disable" {
        return Vec::new();
    }
    if names.len() > 1 && kind != "failover" {
        reader.warn("master", "lists several masters: they are tried in turn, as with `master_type: failover`");
    }
    names.iter().map(|name| MasterAddress::parse(name, port)).collect::<Option<_>>().unwrap_or_else(|| {
        reader.refuse("master", "must be a host name or an address, with or without `:port`".into());
        Vec::new()
    })
}

fn for_external_pillars(reader: &mut Reader) -> Dict {
    let passed = Dict::new();
    for path in reader.get::<Vec<String>>("pass_to_ext_pillars", Vec::<Value>::new()) {
        let Some(value) = Value::from(reader.raw().clone()).traverse(&path, ":") else { continue };
        if let Value::Dict(nested) =
            path.rsplit(':').fold(value.deep_copy(), |inner, key| dict! { key => inner }.into())
        {
            merge::update(&passed, &nested, true);
        }
    }
    passed
}

/// What formulas look for in `opts`.
fn template_defaults(config_dir: &Path) -> Dict {
    dict! {
        "__cli" => "salt-call", "__role" => "minion", "config_dir" => config_dir,
        "conf_file" => config_dir.join("minion"), "transport" => "zeromq", "local" => false, "hash_type" => "sha256",
        "pillarenv_from_saltenv" => false, "pillar_source_merging_strategy" => "smart", "pillar_merge_lists" => false,
        "top_file_merging_strategy" => "merge", "default_top" => "base", "state_auto_order" => true,
        "state_verbose" => true, "state_output" => "full", "user" => "root", "backup_mode" => "",
        "proxy_host" => "", "proxy_port" => 0, "proxy_username" => "", "proxy_password" => "",
    }
}
