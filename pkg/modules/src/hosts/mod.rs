//! The hosts file, which the setting `hosts.file` names.

mod states;
mod table;

use zester_state::prelude::*;

use table::Hosts;

pub const FAMILY: Family = Family {
    states: &[
        state::<states::Absent>("host.absent"),
        state::<states::Only>("host.only"),
        state::<states::Present>("host.present"),
    ],
    functions: &[ADD_HOST, GET_ALIAS, GET_IP, HAS_PAIR, LIST_HOSTS, RM_HOST, SET_HOST],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// The names of an address in the hosts file.
#[function("hosts.get_alias")]
fn get_alias(cx: &Context, ip: String) -> Result<Vec<String>> {
    Ok(Hosts::read(cx)?.names(&ip))
}

/// The first address of a name in the hosts file, or an empty string.
#[function("hosts.get_ip")]
fn get_ip(cx: &Context, host: String) -> Result<String> {
    let entry = Hosts::read(cx)?.entries().into_iter().find(|entry| entry.names.contains(&host));
    Ok(entry.and_then(|entry| entry.address).unwrap_or_default())
}

/// Whether an address has this name, or all of these, in the hosts file.
#[function("hosts.has_pair")]
fn has_pair(cx: &Context, ip: String, alias: Vec<String>) -> Result<bool> {
    let names = get_alias(cx, ip)?;
    Ok(alias.iter().all(|name| names.contains(name)))
}

/// Every address in the hosts file with its `aliases` and `comment`, and the comment lines as `comment-N`.
#[function("hosts.list_hosts")]
fn list_hosts(cx: &Context) -> Result<Dict> {
    let (listed, mut comments) = (Dict::new(), 0..);
    for entry in Hosts::read(cx)?.entries() {
        let Some(address) = entry.address else {
            listed.insert(format!("comment-{}", comments.next().unwrap_or(0)), vec![entry.comment]);
            continue;
        };
        let details = dict! { "aliases" => entry.names };
        details.extend(entry.comment.map(|comment| ("comment".into(), comment.into())));
        listed.insert(address, details);
    }
    Ok(listed)
}

fn change(cx: &Scope, ip: &str, names: &str, change: impl FnOnce(&mut Hosts)) -> Result<bool> {
    if ip.is_empty() || ip.contains(char::is_whitespace) || [ip, names].concat().contains(['\n', '\r', '\0', '#']) {
        fail!("an entry of the hosts file is an address and its names, on one line and without a '#'");
    }
    let mut hosts = Hosts::read(cx)?;
    change(&mut hosts);
    hosts.edit()?.map_or(Ok(()), |edit| edit.write(cx.writer()?, Default::default())).map(|()| true)
}

/// Gives an address one more name in the hosts file.
#[function("hosts.add_host")]
fn add_host(cx: &Scope, ip: String, alias: String) -> Result<bool> {
    change(cx, &ip, &alias, |hosts| {
        let known = hosts.names(&ip);
        let new: Vec<_> = alias.split_whitespace().map(str::to_owned).filter(|name| !known.contains(name)).collect();
        if !new.is_empty() {
            hosts.update(&ip, |entry| entry.names.extend(new));
        }
    })
}

/// Takes a name from an address in the hosts file.
#[function("hosts.rm_host")]
fn rm_host(cx: &Scope, ip: String, alias: String) -> Result<bool> {
    change(cx, &ip, &alias, |hosts| {
        if hosts.names(&ip).contains(&alias) {
            hosts.remove(&ip, &alias);
        }
    })
}

/// Gives an address these names and no others in the hosts file. With none, the address goes.
#[function("hosts.set_host")]
fn set_host(cx: &Scope, ip: String, alias: String) -> Result<bool> {
    change(cx, &ip, &alias, |hosts| hosts.set(&ip, alias.trim()))
}
