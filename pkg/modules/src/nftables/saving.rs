//! Keeping the running rules in a file.

use std::path::{Path, PathBuf};

use zester_host::Host;
use zester_host::files::{Attributes, Content};
use zester_state::prelude::*;

use super::table::list;

const FAMILIES: [&str; 6] = ["ip", "ip6", "inet", "arp", "bridge", "netdev"];

/// Salt's file, unless one is given. A directory gets a file of Salt's name.
pub fn file(given: Option<&Path>) -> PathBuf {
    let path = given.unwrap_or("/etc/nftables".as_ref());
    if path.is_dir() { path.join("salt-all-in-one.nft") } else { path.to_owned() }
}

/// The text of each table of a family.
pub fn tables(host: &Host, family: &str) -> Result<Vec<String>> {
    let names = list(host, &[], &format!("tables {family}"))?.unwrap_or_default();
    Ok(names
        .lines()
        .filter_map(|table| list(host, &["--numeric"], table).transpose())
        .collect::<zester_host::Result<_>>()?)
}

/// Gives what it wrote.
pub fn save(host: Writer, path: &Path) -> Result<String> {
    let mut text = "#! nft -f\n".to_owned();
    for family in FAMILIES {
        text.extend(tables(&host, family)?.iter().flat_map(|table| ["\n", table]));
    }
    text.push('\n');
    host.write(path, Content::Bytes(text.as_bytes()), Attributes::default())?;
    Ok(text)
}
