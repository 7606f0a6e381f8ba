//! Which services there are, and what systemd knows of them.

use zester_host::services::Listed;
use zester_state::prelude::*;

/// The services that are running.
#[function("service.get_running")]
fn get_running(cx: &Context) -> Result<Vec<String>> {
    Ok(cx.host.services_that_are(Listed::Running)?)
}

/// The services and other units that start at boot.
#[function("service.get_enabled", unsupported = "root")]
fn get_enabled(cx: &Context) -> Result<Vec<String>> {
    Ok(cx.host.services_that_are(Listed::Enabled)?)
}

/// The services and other units that could start at boot, and do not.
#[function("service.get_disabled", unsupported = "root")]
fn get_disabled(cx: &Context) -> Result<Vec<String>> {
    Ok(cx.host.services_that_are(Listed::Disabled)?)
}

/// The units that can be neither enabled nor disabled.
#[function("service.get_static", unsupported = "root")]
fn get_static(cx: &Context) -> Result<Vec<String>> {
    Ok(cx.host.services_that_are(Listed::Static)?)
}

/// A command, such as `ExecStart`, is shown as `{ path=/bin/true ; argv[]=... }`.
fn parsed(key: &str, text: &str) -> Value {
    match text.strip_prefix("{ ").and_then(|text| text.strip_suffix(" }")) {
        Some(parts) => parts.split(" ; ").filter_map(|part| part.split_once('=')).collect::<Dict>().into(),
        None if ["Before", "After", "Wants"].contains(&key) => text.split_whitespace().collect(),
        None => text.into(),
    }
}

fn described(properties: &[(String, String)]) -> Dict {
    properties.iter().map(|(key, text)| (key, parsed(key, text))).collect()
}

/// A unit's properties in systemd.
#[function("service.show", unsupported = "root")]
fn show(cx: &Context, name: String) -> Result<Dict> {
    let service = cx.host.service(&name)?;
    Ok(described(&cx.host.unit_properties(&[service.name], &[])?.concat()))
}

/// The program that each service starts.
#[function("service.execs", unsupported = "root")]
fn execs(cx: &Context) -> Result<Dict> {
    let mut names = cx.host.init("*")?.names(&cx.host)?;
    // A template such as `getty@` is no unit.
    names.retain(|name| !name.ends_with('@') && !name.contains("@."));
    let units = cx.host.unit_properties(&names, &["Id", "ExecStart"])?;
    Ok(names
        .iter()
        .zip(units)
        .filter_map(|(name, it)| Some((name, described(&it).get("ExecStart")?.get("path")?)))
        .collect())
}
