//! The machine's names. All but the resolver's own settings may wait for DNS.

use std::net::{IpAddr, ToSocketAddrs};

use zester_value::{Dict, Value, dict};

use super::{Group, network, read};

pub(super) const RESOLVER: Group = Group { names: "dns", find: resolver };
pub(super) const QUALIFIED: Group = Group { names: "fqdn host domain fqdn_ip4 fqdn_ip6", find: qualified };
pub(super) const REVERSE: Group = Group { names: "fqdns", find: reverse };

pub fn host_name() -> String {
    nix::unistd::gethostname().map_or("localhost".to_owned(), |name| name.to_string_lossy().into_owned())
}

/// Empty if the name does not resolve.
pub fn addresses_of(name: &str) -> Vec<IpAddr> {
    let mut addresses: Vec<_> = (name, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect();
    addresses.sort();
    addresses.dedup();
    addresses
}

fn name_of(address: &IpAddr) -> Option<String> {
    dns_lookup::lookup_addr(address).ok().filter(|name| name.contains('.') && name.parse::<IpAddr>().is_err())
}

fn qualified() -> Dict {
    let name = host_name();
    let hints = dns_lookup::AddrInfoHints { flags: nix::libc::AI_CANONNAME, ..Default::default() };
    let found = dns_lookup::getaddrinfo(Some(&name), None, Some(hints)).into_iter().flatten().flatten().next();
    let fqdn = found.and_then(|found| found.canonname).unwrap_or(name);
    let (host, domain) = fqdn.split_once('.').unwrap_or((&fqdn, ""));
    let addresses = addresses_of(&fqdn);
    let listed = |wanted: fn(&IpAddr) -> bool| {
        addresses.iter().filter(|ip| wanted(ip)).map(ToString::to_string).collect::<Value>()
    };
    dict! {
        "fqdn" => &fqdn,
        "host" => host,
        "domain" => domain,
        "fqdn_ip4" => listed(IpAddr::is_ipv4),
        "fqdn_ip6" => listed(IpAddr::is_ipv6),
    }
}

fn reverse() -> Dict {
    let addresses =
        network::interfaces().into_iter().flat_map(|interface| interface.addresses).map(|address| address.ip);
    let is_routable = |ip: &IpAddr| !ip.is_loopback() && !matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
    let mut names: Vec<_> = addresses.filter(is_routable).filter_map(|ip| name_of(&ip)).collect();
    names.sort();
    names.dedup();
    dict! { "fqdns" => names }
}

fn resolver() -> Dict {
    let text = read("/etc/resolv.conf").unwrap_or_default();
    let words = |keyword: &str| -> Vec<&str> {
        let lines = text.lines().map(|line| line.split(['#', ';']).next().unwrap_or_default().split_whitespace());
        lines.filter_map(|mut words| (words.next()? == keyword).then_some(words)).flatten().collect()
    };
    let servers =
        |is_v6| words("nameserver").into_iter().filter(|server| server.contains(':') == is_v6).collect::<Value>();
    dict! { "dns" => dict! {
        "nameservers" => words("nameserver"),
        "ip4_nameservers" => servers(false),
        "ip6_nameservers" => servers(true),
        "sortlist" => words("sortlist"),
        "domain" => words("domain").pop().unwrap_or_default(),
        "search" => words("search"),
        "options" => words("options"),
    } }
}
