//! The `ssh.*` functions for `known_hosts`, which answer in Salt's words.

use zester_kit::by_state;
use zester_kit::source::Algorithm;
use zester_state::prelude::*;

use super::absent::Absent;
use super::file::Listing;
use super::key::{Key, fingerprint, scan};
use super::present::Present;

fn arguments(user: Option<String>, hostname: &str, config: Option<String>, port: Option<u16>) -> Dict {
    dict! { "user" => user, "name" => hostname, "config" => config, "port" => port }
}

/// The host's keys, each with the names as the file has them.
fn stored(cx: &Context, function: &'static str, arguments: &Dict) -> Result<Vec<(String, Key)>> {
    let listing: Listing = by_state::declared(cx, function, arguments)?;
    let entry = |line: &str| Some((Key::parse(line)?.0.to_owned(), listing.key_in(line)?));
    Ok(listing.read(cx)?.text.lines().filter_map(entry).collect())
}

fn described(keys: &[(String, Key)], hash: Algorithm) -> Option<Vec<Dict>> {
    let describe = |(host, key): &(String, Key)| {
        let entry = key.described(host);
        entry.insert("fingerprint", fingerprint(&key.base64, hash.digest()));
        entry
    };
    (!keys.is_empty()).then(|| keys.iter().map(describe).collect())
}

/// The keys that a server offers.
#[function("ssh.recv_known_host_entries", no_effect = "hash_known_hosts")]
fn recv_known_host_entries(
    cx: &Context,
    hostname: String,
    enc: Option<String>,
    port: Option<u16>,
    #[param(default = 5)] timeout: u32,
    #[param(default = "sha256")] fingerprint_hash_type: Algorithm,
) -> Result<Option<Vec<Dict>>> {
    let keys = scan(cx, &hostname, port, enc.as_deref(), timeout)?.into_iter().map(|key| (hostname.clone(), key));
    Ok(described(&keys.collect::<Vec<_>>(), fingerprint_hash_type))
}

/// The keys that a user trusts for a host, or `None`. Without a user, the system's.
#[function("ssh.get_known_host_entries")]
fn get_known_host_entries(
    cx: &Context,
    user: Option<String>,
    hostname: String,
    config: Option<String>,
    port: Option<u16>,
    #[param(default = "sha256")] fingerprint_hash_type: Algorithm,
) -> Result<Option<Vec<Dict>>> {
    let keys = stored(cx, "ssh.get_known_host_entries", &arguments(user, &hostname, config, port))?;
    Ok(described(&keys, fingerprint_hash_type))
}

/// Whether a host is trusted with this key or fingerprint: `exists`, `update` or `add`.
#[function("ssh.check_known_host", no_effect = "fingerprint_hash_type")]
fn check_known_host(
    cx: &Context,
    user: Option<String>,
    hostname: String,
    key: Option<String>,
    fingerprint: Option<String>,
    config: Option<String>,
    port: Option<u16>,
) -> Result<&'static str> {
    let keys = stored(cx, "ssh.check_known_host", &arguments(user, &hostname, config, port))?;
    let is_meant = |(_, known): &(String, Key)| match &key {
        Some(key) => known.base64 == *key,
        None => fingerprint.as_ref().is_none_or(|wanted| known.has_fingerprint(wanted)),
    };
    Ok(if keys.iter().any(is_meant) {
        "exists"
    } else if keys.is_empty() {
        "add"
    } else {
        "update"
    })
}

/// Trusts a host's key, as `ssh_known_hosts.present` does. The `status` is `updated` or `exists`.
#[function("ssh.set_known_host", no_effect = "fingerprint_hash_type")]
fn set_known_host(
    cx: &Scope,
    user: Option<String>,
    hostname: String,
    fingerprint: Option<String>,
    key: Option<String>,
    port: Option<u16>,
    enc: Option<String>,
    config: Option<String>,
    #[param(default = true)] hash_known_hosts: bool,
    #[param(default = 5)] timeout: u32,
) -> Result<Dict> {
    let listing = arguments(user, &hostname, config, port);
    let all = dict! { "fingerprint" => fingerprint, "key" => key, "enc" => enc, "hash_known_hosts" => hash_known_hosts, "timeout" => timeout };
    all.extend(listing.iter());
    Ok(match by_state::run::<Present>(cx, "ssh.set_known_host", &all)? {
        Some(Report { changes, .. }) => {
            dict! { "status" => "updated", "old" => changes.get("old"), "new" => changes.get("new") }
        }
        None => {
            dict! { "status" => "exists", "keys" => described(&stored(cx, "ssh.set_known_host", &listing)?, Algorithm::Sha256) }
        }
    })
}

/// Stops trusting a host's keys, as `ssh_known_hosts.absent` does.
#[function("ssh.rm_known_host")]
fn rm_known_host(
    cx: &Scope,
    user: Option<String>,
    hostname: String,
    config: Option<String>,
    port: Option<u16>,
) -> Result<Dict> {
    let report = by_state::run::<Absent>(cx, "ssh.rm_known_host", &arguments(user, &hostname, config, port))?;
    Ok(
        dict! { "status" => "removed", "comment" => report.map_or_else(|| format!("Host {hostname} not found"), |it| it.comment) },
    )
}
