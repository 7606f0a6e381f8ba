//! The master, as the engine sees it.

mod agenda;
mod cache;
mod files;
mod habits;
mod questions;

use std::cell::{OnceCell, RefCell};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use zester_config::{MasterAddress, MinionSettings};
use zester_engine::Engine;
use zester_fileserver::FileSource;
use zester_state::MasterLink;
use zester_value::secret::{self, Audience};
use zester_value::{Dict, Value, dict};
use zester_wire::client::{BlockingClient, Endpoint, Identity, IdentityOptions, Session};
use zester_wire::crypto::Algorithms;

use crate::{Error, Result};

/// The requests for which the master runs a site's own code or takes a file, and so may change what it serves.
const MAY_CHANGE_FILES: [&str; 5] = ["_pillar", "_file_recv", "minion_pub", "minion_runner", "pub_ret"];

/// Lasts for one job, and remembers what it has learnt of the master's files for that long.
pub struct Link {
    client: RefCell<BlockingClient>,
    address: MasterAddress,
    files: files::Known,
    master_settings: OnceCell<Value>,
    for_external_pillars: Dict,
    /// While this file exists, the master's `pillar_cache` is to be cleared.
    distrust: PathBuf,
}

pub(crate) fn identity(settings: &MinionSettings) -> Result<Arc<Identity>> {
    let options = IdentityOptions {
        key_size: settings.keysize,
        master_finger: settings.master_finger.clone(),
        signing_key: settings.signed_masters.as_ref().map(|signed| signed.signing_key.clone()),
        always_verifies: settings.signed_masters.as_ref().is_some_and(|signed| signed.always),
        hash_type: settings.raw.get("hash_type").unwrap_or_default().to_string().to_lowercase(),
        algorithms: Algorithms {
            encryption: settings.encryption_algorithm.parse()?,
            signing: settings.signing_algorithm.parse()?,
        },
        ..IdentityOptions::new(settings.id.parse()?, settings.pki_dir.clone())
    };
    Ok(Arc::new(Identity::new(options)))
}

pub(crate) fn endpoint(settings: &MinionSettings, address: &MasterAddress) -> Endpoint {
    Endpoint {
        connect_timeout: settings.auth_timeout,
        request_timeout: settings.request_channel_timeout,
        ..Endpoint::new(&address.host, address.port)
    }
}

/// The masters in the order to try them.
pub(crate) fn masters(settings: &MinionSettings) -> Vec<MasterAddress> {
    let mut masters = settings.masters.clone();
    if settings.random_master {
        fastrand::shuffle(&mut masters);
    }
    masters
}

/// The values of `autosign_grains`.
pub(crate) fn autosign_grains(settings: &MinionSettings) -> Dict {
    let grains = Engine::new(settings.clone(), None).observer().grains();
    settings.autosign_grains.iter().map(|name| (name, grains.get(name))).collect()
}

/// Signs in to the first master that answers, for a program other than the daemon.
pub fn connect(settings: &MinionSettings) -> Result<Link> {
    let mut causes = Vec::new();
    for address in masters(settings) {
        let mut link = Link::new(settings, address, None)?;
        if !settings.autosign_grains.is_empty() {
            link.client.get_mut().identity().offer_grains(autosign_grains(settings));
        }
        match link.client.get_mut().sign_in() {
            Ok(_) => return Ok(link),
            Err(error @ zester_wire::Error::Rejected) if !nix::unistd::geteuid().is_root() => causes.push(format!(
                "{}: {error}; this user's key is the one in {}, and only root can use the daemon's",
                link.address,
                settings.pki_dir.display()
            )),
            Err(error) => causes.push(format!("{}: {error}", link.address)),
        }
    }
    Err(Error::NoMaster(if causes.is_empty() { "none is configured".into() } else { causes.join("; ") }))
}

impl Link {
    pub(crate) fn new(settings: &MinionSettings, address: MasterAddress, session: Option<Session>) -> Result<Self> {
        let client = BlockingClient::new(endpoint(settings, &address), identity(settings)?, session);
        let files = files::Known::new(&settings.cache_dir);
        let distrust = settings.cache_dir.join("pillar-is-stale");
        Ok(Self {
            client: client.into(),
            address,
            files,
            master_settings: OnceCell::new(),
            distrust,
            for_external_pillars: settings.for_external_pillars.clone(),
        })
    }

    pub(crate) fn send(&self, command: &str, fields: &Dict) -> zester_wire::Result<Value> {
        if command == "_master_opts" {
            return self.master_settings().map(|settings| settings.deep_copy());
        } else if MAY_CHANGE_FILES.contains(&command) {
            self.doubt(None);
        }
        self.client.borrow_mut().request(command, fields)
    }

    fn master_settings(&self) -> zester_wire::Result<&Value> {
        if let Some(known) = self.master_settings.get() {
            return Ok(known);
        }
        let fields = dict! { zester_wire::file_view::FIELD => self.files.view };
        let settings = self.client.borrow_mut().request("_master_opts", &fields)?;
        Ok(self.master_settings.get_or_init(|| settings))
    }
}

impl MasterLink for Link {
    fn pillar(
        &self,
        grains: &Dict,
        saltenv: Option<&str>,
        pillarenv: Option<&str>,
        overrides: &Dict,
    ) -> zester_state::Result<Dict> {
        let is_distrusted = fs::remove_file(&self.distrust).is_ok();
        let fields = dict! {
            "grains" => grains.clone(), "saltenv" => saltenv, "pillarenv" => pillarenv,
            "pillar_override" => overrides.clone(), "extra_minion_data" => self.for_external_pillars.clone(), "clean_cache" => is_distrusted,
            secret::PILLAR_KEY => true,
        };
        let answer = self.request("_pillar", fields);
        if is_distrusted && answer.is_err() {
            self.distrust_cached_pillar()?;
        }
        match answer? {
            Value::Dict(pillar) => {
                let decrypted = pillar.remove(secret::PILLAR_KEY).and_then(|texts| texts.to_vec()).unwrap_or_default();
                decrypted.iter().filter_map(Value::as_str).for_each(secret::note_decrypted);
                Ok(pillar)
            }
            other => zester_state::fail!("the master sent {} in place of the pillar", other.kind()),
        }
    }

    fn distrust_cached_pillar(&self) -> zester_state::Result<()> {
        let folder = self.distrust.parent().unwrap_or(&self.distrust);
        let made = fs::create_dir_all(folder).and_then(|()| fs::write(&self.distrust, ""));
        made.map_err(|error| {
            zester_state::Error::new(format_args!("cannot write {}: {error}", self.distrust.display()))
        })
    }

    fn request(&self, command: &str, fields: Dict) -> zester_state::Result<Value> {
        let failed =
            |error| zester_state::Error::public(format!("a request to the master {} failed: {error}", self.address));
        let masked = (command == "_minion_event").then(|| Audience::Record.mask_value(&fields.clone().into()));
        self.send(command, masked.as_ref().and_then(Value::as_dict).unwrap_or(&fields)).map_err(failed)
    }
}
