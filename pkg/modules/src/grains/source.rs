use std::sync::{Arc, OnceLock};

use zester_config::MinionSettings;
use zester_host::facts::GROUPS;
use zester_state::SALT_VERSION;
use zester_value::{Deferred, Dict, Value, dict};

/// Finds each group of facts once, and only if one of its names is read.
struct Facts(Vec<OnceLock<Dict>>);

impl Deferred for Facts {
    fn load(&self, key: Option<&str>) -> Vec<(Value, Value)> {
        let groups = GROUPS.iter().zip(&self.0);
        let wanted = groups.filter(|(group, _)| key.is_none_or(|key| group.names.split(' ').any(|name| name == key)));
        wanted.flat_map(|(group, found)| found.get_or_init(group.find).iter()).collect()
    }
}

/// The machine's facts, overridden by the grains in the settings.
pub fn grains(settings: &MinionSettings) -> Dict {
    let grains = Dict::deferred(Arc::new(Facts(GROUPS.iter().map(|_| OnceLock::new()).collect())));
    // The one-call form would first load OpenSSL's providers, which takes longer than a whole small run.
    let mut hasher = openssl::sha::Sha256::new();
    hasher.update(settings.id.as_bytes());
    let [.., a, b, c, d] = hasher.finish();
    let own = dict! {
        "id" => &settings.id,
        "server_id" => u32::from_be_bytes([a, b, c, d]) & 0x7fff_ffff,
        "master" => settings.raw.get("master"),
        "saltversion" => SALT_VERSION,
        "saltversioninfo" => SALT_VERSION.split('.').filter_map(|part| part.parse::<u32>().ok()).collect::<Value>(),
        // Formulas pick package names by the Python that Salt runs on. This is the one that it ships with.
        "pythonversion" => vec![3.into(), 11.into(), 0.into(), Value::from("final"), 0.into()],
        "zesterversion" => env!("CARGO_PKG_VERSION"),
        "zester_features" => zester_config::SAFETY_FEATURES.to_vec(),
    };
    grains.extend(own.iter().chain(settings.grains.iter().map(|(name, value)| (name, value.deep_copy()))));
    grains
}
