//! The master's section `rest_cherrypy`, which only `zester-api` reads.

use std::path::{Path, PathBuf};

use zester_value::Dict;

use crate::files::Files;
use crate::paths::user_state_dir;
use crate::reader::Reader;
use crate::{Error, MasterSettings, Role, Setting};

const SECTION: &str = "rest_cherrypy";
/// They tune CherryPy, and change no answer.
const OF_CHERRYPY: [&str; 4] = ["debug", "expire_responses", "queue_size", "socket_queue_size"];

pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub chain: Option<PathBuf>,
}

pub struct ApiSettings {
    pub host: String,
    pub port: u16,
    /// `None` only with `disable_ssl`.
    pub tls: Option<Tls>,
    pub root_prefix: String,
    /// How many requests are worked on at once, and as many event streams.
    pub thread_pool: usize,
    pub max_request_body_size: usize,
    pub enable_sessions: bool,
    pub webhook_url: String,
    pub webhook_disable_auth: bool,
    /// A page, and a folder of files, each with the path that it is served under.
    pub app: Option<(String, PathBuf)>,
    pub files: Option<(String, PathBuf)>,
    /// Empty for any address.
    pub authorized_ips: Vec<String>,
    /// The addresses that each user may log in from.
    pub api_acl: Option<Dict>,
    /// `netapi_enable_clients`.
    pub clients: Vec<String>,
    pub warnings: Vec<String>,
}

impl ApiSettings {
    pub fn load(dir: Option<&Path>) -> Result<(MasterSettings, Self), Error> {
        let files = Files::load(dir, Role::Master)?;
        let place = files.place_of(SECTION);
        let master = MasterSettings::read(files, user_state_dir())?;
        let Some(section) = master.raw.get(SECTION).and_then(|section| section.as_dict().cloned()) else {
            let problem = "must be a mapping with `port`, `ssl_crt` and `ssl_key`".into();
            return Err(Error::Setting { place, name: SECTION.into(), problem });
        };
        let mut files = Files::given(Dict::new());
        files.dir = format!("{place}, in `{SECTION}`").into();
        files
            .values
            .extend(master.raw.iter().filter(|(name, _)| *name == "netapi_enable_clients").chain(section.iter()));
        Ok((master, Self::read(Reader::new(files))?))
    }

    fn read(mut reader: Reader) -> Result<Self, Error> {
        let (written, mut known) = (reader.raw().shallow_copy(), Vec::from(OF_CHERRYPY));
        macro_rules! get {
            ($name:literal, $default:expr) => {{
                known.push($name);
                reader.get($name, $default)
            }};
        }
        let (certificate, key, chain): (Option<_>, Option<_>, _) =
            (get!("ssl_crt", ()), get!("ssl_key", ()), get!("ssl_chain", ()));
        let is_plain: bool = get!("disable_ssl", false);
        let tls = certificate.zip(key).filter(|_| !is_plain).map(|(certificate, key)| Tls { certificate, key, chain });
        if tls.is_none() && !is_plain {
            reader.refuse("ssl_crt", "and `ssl_key` are needed, unless `disable_ssl` is true".into());
        }
        let (app, files): (Option<PathBuf>, Option<PathBuf>) = (get!("app", ()), get!("static", ()));
        let (acl, threads): (Dict, u16) = (get!("api_acl", Dict::new()), get!("thread_pool", 100));
        let paths: [String; 4] = [
            get!("root_prefix", "/"),
            get!("webhook_url", "/hook"),
            get!("app_path", "/app"),
            get!("static_path", "/static"),
        ];
        let [root_prefix, webhook_url, app_path, static_path] =
            paths.map(|path| format!("/{}", path.trim_matches('/')));
        let mut settings = Self {
            host: get!("host", "0.0.0.0"),
            port: get!("port", 8000),
            tls,
            root_prefix,
            thread_pool: threads.max(1).into(),
            max_request_body_size: get!("max_request_body_size", 1 << 20),
            enable_sessions: get!("enable_sessions", true),
            webhook_url,
            webhook_disable_auth: get!("webhook_disable_auth", false),
            app: app.map(|page| (app_path, page)),
            files: files.map(|folder| (static_path, folder)),
            authorized_ips: get!("authorized_ips", ()),
            api_acl: (!acl.is_empty()).then(|| acl.get("users").as_ref().and_then(Dict::parse).unwrap_or_default()),
            clients: get!("netapi_enable_clients", ()),
            warnings: Vec::new(),
        };
        for (name, _) in written.iter().filter(|(name, value)| value.is_true() && !known.iter().any(|it| name == it)) {
            reader.warn(&name.to_string(), "is not supported and has no effect");
        }
        settings.warnings = reader.take_warnings();
        reader.finish(settings)
    }
}
