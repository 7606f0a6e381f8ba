use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use zester_value::{Dict, dict};

use crate::files::Files;
use crate::paths::{Paths, user_state_dir};
use crate::reader::Reader;
use crate::trees::Trees;
use crate::{
    AccessSettings, Admission, DatabaseSettings, Error, LogSettings, PythonSettings, ReactorSettings, Role, Roots,
    SourceSettings, unsupported,
};

/// Clones share the dicts. There is no `Debug`: the settings can hold passwords.
#[derive(Clone)]
pub struct MasterSettings {
    /// The name under which its own jobs return.
    pub id: String,
    /// The account to run as, if it is started as root.
    pub user: Option<String>,
    pub config_dir: PathBuf,
    /// Whether `config_dir` is Salt's own.
    pub uses_salt_config: bool,
    pub root_dir: PathBuf,
    pub pki_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub sock_dir: PathBuf,
    pub state_dir: PathBuf,
    pub log: LogSettings,
    /// For `zester-key`.
    pub key_log: LogSettings,
    pub admission: Admission,
    /// `None` for the embedded store. In a child of the master, it lacks its URL.
    pub database: Option<DatabaseSettings>,
    /// Runners to call by the clock.
    pub schedule: Dict,
    /// The most bytes in a file that a minion pushes. `None` if it may push none.
    pub file_recv: Option<u64>,

    pub interface: String,
    pub publish_port: u16,
    pub ret_port: u16,
    pub keysize: u32,
    pub auto_accept: bool,
    /// 0 for no limit.
    pub max_minions: usize,
    pub publish_session: Duration,
    /// Zero keeps jobs for ever.
    pub keep_jobs: Duration,
    /// Whether returns are kept.
    pub job_cache: bool,
    /// Whether grains and pillar are kept, for targeting.
    pub minion_data_cache: bool,
    pub rotate_aes_key: bool,
    pub max_pending_keys: usize,
    /// How far a request's time may be from the master's if it changes something. Zero for any.
    pub request_server_ttl: Duration,
    pub handshake_timeout: Duration,
    pub publish_signing_algorithm: String,
    pub hash_type: String,
    /// Which minions may read which mine functions, both as regular expressions. Without it, all may.
    pub mine_get: Option<Dict>,
    /// Where to serve Prometheus metrics, as `ADDRESS:PORT`.
    pub metrics_address: Option<String>,
    pub access: AccessSettings,
    pub reactor: ReactorSettings,
    /// The most bytes in an event from a minion.
    pub max_event_size: usize,
    /// How often to announce who is connected, if at all.
    pub presence_interval: Option<Duration>,
    /// How long a pillar, a minion's tops or a reaction may take to render.
    pub render_timeout: Duration,
    /// How long a runner that the master started may take. Zero for any time.
    pub runner_timeout: Duration,

    pub file_roots: Roots,
    pub pillar_roots: Roots,
    pub sources: Arc<SourceSettings>,
    pub state_top: String,
    pub renderer: String,
    pub nodegroups: Dict,
    /// The keys that decrypt the pillar's secrets.
    pub age_identity: PathBuf,
    pub python: PythonSettings,

    /// How long `zester` waits before it asks silent minions whether they are still working.
    pub timeout: Duration,
    /// How long it waits for their answer.
    pub gather_job_timeout: Duration,

    /// Every setting with its default, the user's own included: Salt's `opts`.
    pub raw: Dict,
    /// One line for each setting that has no effect.
    pub warnings: Vec<String>,
}

impl MasterSettings {
    /// Reads `dir`, or by default `/etc/zester`, or `/etc/salt` if only that is set up.
    pub fn load(dir: Option<&Path>) -> Result<Self, Error> {
        Self::read(Files::load(dir, Role::Master)?, user_state_dir())
    }

    /// For a command. A user who has never run a master of their own means the host's, whether or not they may use it.
    pub fn load_for_operator(dir: Option<&Path>) -> Result<Self, Error> {
        let has_master = |own: &PathBuf| ["master", "pki/master", "run/master"].iter().any(|it| own.join(it).exists());
        Self::read(Files::load(dir, Role::Master)?, user_state_dir().filter(has_master))
    }

    /// As if `values` were the whole configuration file.
    pub fn from_dict(values: Dict) -> Result<Self, Error> {
        Self::read(Files::given(values), user_state_dir())
    }

    /// For a child of the master, from the master's own `raw`.
    pub fn handed_down(config_dir: PathBuf, raw: Dict) -> Result<Self, Error> {
        let mut files = Files::given(raw);
        files.dir = config_dir;
        Self::read(files, None)
    }

    pub(crate) fn read(files: Files, own: Option<PathBuf>) -> Result<Self, Error> {
        let mut reader = Reader::new(files);
        unsupported::check(&mut reader, Role::Master);
        let paths = Paths::read(&mut reader, Role::Master, own);
        reader.fill(dict! { "extension_modules" => paths.cache.join("extmods") });
        let trees = Trees::read(&mut reader, Role::Master, &paths.cache);
        let keep_hours: Duration = reader.get("keep_jobs", 24);
        let config_dir = reader.files.dir.clone();
        let host = nix::unistd::gethostname().unwrap_or_default();
        let settings = Self {
            id: reader.get("id", format!("{}_master", host.to_string_lossy())),
            user: reader.given("user"),
            config_dir: config_dir.clone(),
            uses_salt_config: reader.files.is_salts(),
            log: LogSettings::read(&mut reader, &paths.root, "log_file"),
            key_log: LogSettings::read(&mut reader, &paths.root, "key_logfile").with_only_warnings_shown(),
            admission: Admission::read(&mut reader, &paths),
            database: DatabaseSettings::read(&mut reader),
            schedule: reader.given("schedule").unwrap_or_default(),
            file_recv: Some(reader.get::<u64>("file_recv_max_size", 100).saturating_mul(1 << 20))
                .filter(|_| reader.get("file_recv", false)),
            root_dir: paths.root,
            pki_dir: paths.pki,
            cache_dir: paths.cache,
            sock_dir: paths.sockets,
            state_dir: paths.state,
            interface: reader.get("interface", "0.0.0.0"),
            publish_port: reader.get("publish_port", 4505),
            ret_port: reader.get("ret_port", 4506),
            keysize: reader.get("keysize", 2048),
            auto_accept: reader.get("auto_accept", false),
            max_minions: reader.get("max_minions", 0),
            publish_session: reader.get("publish_session", 86_400),
            keep_jobs: reader.get("keep_jobs_seconds", (keep_hours * 3600).as_secs()),
            job_cache: reader.get("job_cache", true),
            minion_data_cache: reader.get("minion_data_cache", true),
            rotate_aes_key: reader.get("rotate_aes_key", true),
            max_pending_keys: reader.get("max_pending_keys", 10_000),
            request_server_ttl: reader.get("request_server_ttl", 900),
            handshake_timeout: reader.get("handshake_timeout", 10),
            publish_signing_algorithm: reader.get("publish_signing_algorithm", "PKCS1v15-SHA1"),
            hash_type: reader.get("hash_type", "sha256"),
            mine_get: reader.get("mine_get", ()),
            metrics_address: reader.get("metrics_address", ()),
            access: AccessSettings::read(&mut reader),
            reactor: ReactorSettings::read(&mut reader),
            max_event_size: reader.get("max_event_size", 1 << 20),
            presence_interval: Some(reader.get::<Duration>("loop_interval", 60).max(Duration::from_secs(1)))
                .filter(|_| reader.get("presence_events", false)),
            render_timeout: reader.get("render_timeout", 50),
            runner_timeout: reader.get("runner_timeout", 86_400),
            file_roots: trees.file_roots,
            pillar_roots: trees.pillar_roots,
            sources: trees.sources,
            state_top: trees.state_top,
            renderer: trees.renderer,
            nodegroups: trees.nodegroups,
            age_identity: crate::minion::age_identity(&mut reader, &config_dir),
            python: trees.python,
            timeout: reader.get("timeout", 5),
            gather_job_timeout: reader.get("gather_job_timeout", 10),
            raw: reader.raw().clone(),
            warnings: reader.take_warnings(),
        };
        reader.finish(settings)
    }
}
