//! The beacons of a tree's `_beacons`.

use std::hash::{DefaultHasher, Hash, Hasher};

use zester_python::{Kind, call_plugin, find_plugin, has_plugin, plugin_files};
use zester_state::Provider;
use zester_state::prelude::*;
use zester_value::msgpack;

use crate::{Beacon, Definition};

/// It changes with the tree's beacons, and with the pillar that they read.
pub fn stamp(cx: &Context, pillar: &Dict) -> String {
    let (files, mut hasher) = (plugin_files(cx, Kind::Beacons), DefaultHasher::new());
    files.iter().for_each(|(name, path)| (name, cx.host.read(path).ok()).hash(&mut hasher));
    (!files.is_empty()).then(|| msgpack::pack(&pillar.clone().into())).hash(&mut hasher);
    hasher.finish().to_string()
}

struct Python {
    module: String,
    config: Value,
    is_open: bool,
}

pub fn beacon(cx: &Scope, definition: &Definition) -> Result<Box<dyn Beacon>> {
    let module = definition.module.clone();
    if let Provider::Nobody(reason) = find_plugin(cx, Kind::Beacons, &format!("{module}.beacon")) {
        fail!("Beacon \"{module}\" is not available.{}", reason.map(|reason| format!(" {reason}")).unwrap_or_default());
    }
    let mut beacon = Python { module, config: definition.items.iter().cloned().collect(), is_open: false };
    match beacon.call_if_there(cx, "validate")?.and_then(|verdict| verdict.to_vec()).as_deref() {
        Some([is_valid, why]) if !is_valid.is_true() => fail!("{why}"),
        _ => definition.take_all().for_each(drop),
    }
    beacon.config = definition.items.iter().cloned().chain([dict! { "_beacon_name" => &definition.name }]).collect();
    Ok(Box::new(beacon))
}

impl Python {
    fn call(&self, cx: &Scope, function: &str) -> Result<Value> {
        let (name, args) = (format!("{}.{function}", self.module), vec![self.config.deep_copy()]);
        call_plugin(cx, Kind::Beacons, &name, args, &Dict::new()).map(|(value, _)| value).map_err(Error::new)
    }

    fn call_if_there(&self, cx: &Scope, function: &str) -> Result<Option<Value>> {
        let is_there = has_plugin(cx, Kind::Beacons, &format!("{}.{function}", self.module)) == Provider::Extension;
        is_there.then(|| self.call(cx, function)).transpose()
    }
}

impl Beacon for Python {
    fn look(&mut self, cx: &Scope) -> Result<Vec<Dict>> {
        self.is_open = true;
        Ok(zester_state::convert::<Option<_>>("what a beacon returns", &self.call(cx, "beacon")?)?.unwrap_or_default())
    }

    fn keep_quiet(&mut self, cx: &Scope) -> Result<()> {
        std::mem::take(&mut self.is_open).then(|| self.call_if_there(cx, "close")).transpose().map(drop)
    }
}
