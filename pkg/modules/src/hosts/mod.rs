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
    functions: &[GET_ALIAS, GET_IP, HAS_PAIR, LIST_HOSTS],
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
