//! Questions about interfaces and addresses.

mod dns;
mod probes;
pub mod records;
mod tables;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use zester_host::facts::{self, network::Address};
use zester_pattern::{Cidr, glob};
use zester_state::Function;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    functions: &[
        Function { name: "network.hwaddr", ..HW_ADDR },
        Function { name: "network.ipaddrs", ..IP_ADDRS },
        Function { name: "network.ipaddrs6", ..IP_ADDRS6 },
        Function { name: "network.ip_neighs", ..tables::ARP },
        probes::CONNECT,
        probes::DIG,
        probes::PING,
        probes::TRACEROUTE,
        tables::ACTIVE_TCP,
        tables::ARP,
        tables::DEFAULT_ROUTE,
        tables::GET_ROUTE,
        tables::IP_NEIGHS6,
        tables::NETSTAT,
        tables::ROUTES,
        dns::FQDNS,
        dns::PARSE_HOSTS,
        dns::REVERSE_IP,
        dns::SERIAL,
        CALC_NET,
        CONVERT_CIDR,
        GET_FQDN,
        GET_HOSTNAME,
        HW_ADDR,
        IFACESTARTSWITH,
        INTERFACE,
        INTERFACES,
        INTERFACE_IP,
        IN_SUBNET,
        IPHEXVAL,
        IP_ADDRS,
        IP_ADDRS6,
        IP_IN_SUBNET,
        IP_NETWORKS,
        IP_NETWORKS6,
        IS_LOOPBACK,
        IS_PRIVATE,
        SUBNETS,
        SUBNETS6,
    ],
    rehearsed: Rehearsed::Reading(&[
        "network.calc_net",
        "network.convert_cidr",
        "network.default_route",
        "network.fqdns",
        "network.get_fqdn",
        "network.get_hostname",
        "network.get_route",
        "network.hw_addr",
        "network.hwaddr",
        "network.ifacestartswith",
        "network.in_subnet",
        "network.interface",
        "network.interface_ip",
        "network.interfaces",
        "network.ip_addrs",
        "network.ip_addrs6",
        "network.ip_in_subnet",
        "network.ip_networks",
        "network.ip_networks6",
        "network.ipaddrs",
        "network.ipaddrs6",
        "network.iphexval",
        "network.is_loopback",
        "network.is_private",
        "network.reverse_ip",
        "network.routes",
        "network.subnets",
        "network.subnets6",
        "network.dig",
    ]),
    ..Family::EMPTY
};

fn bits(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => u128::from(ip.to_bits()) << 96,
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

/// The inverse of [`bits`], in the family of `like`.
fn from_bits(bits: u128, like: IpAddr) -> IpAddr {
    if like.is_ipv4() { Ipv4Addr::from_bits((bits >> 96) as u32).into() } else { Ipv6Addr::from_bits(bits).into() }
}

fn prefix_of(address: &Address) -> u32 {
    address.netmask.map_or(0, |mask| bits(mask).leading_ones())
}

fn network_of(Cidr { address, prefix }: Cidr) -> String {
    let kept = bits(address) & !u128::MAX.checked_shr(prefix).unwrap_or(0);
    format!("{}/{prefix}", from_bits(kept, address))
}

/// As Python's `ipaddress` has them.
const PRIVATE_NETWORKS: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 \
    192.0.0.170/31 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";

fn private(ip: IpAddr) -> bool {
    PRIVATE_NETWORKS.split(' ').any(|network| network.parse::<Cidr>().is_ok_and(|network| network.contains(ip)))
}

/// Salt answers for a missing interface with a sentence. Trees ask about `eth0` for a default that pillar then
/// replaces, so an error here would stop them on hosts where Salt does not.
fn about<T: Into<Value>>(cx: &Context, iface: &str, answer: impl FnOnce(&facts::network::Interface) -> T) -> Value {
    let all = facts::network::interfaces();
    if let Some(found) = all.iter().find(|interface| interface.name == iface) {
        return answer(found).into();
    }
    let names: Vec<_> = all.iter().map(|interface| interface.name.as_str()).collect();
    let sentence = format!("Interface \"{iface}\" not in available interfaces: \"{}\"", names.join("\", \""));
    cx.warn(&sentence);
    sentence.into()
}

fn described(addresses: &[Address], is_v4: bool) -> Vec<Dict> {
    let describe = |address: &Address| match address.ip {
        IpAddr::V4(ip) => dict! {
            "address" => ip.to_string(),
            "netmask" => address.netmask.map(|mask| mask.to_string()),
            "broadcast" => address.broadcast.map(|ip| ip.to_string()),
            "label" => &address.label,
        },
        IpAddr::V6(ip) => dict! {
            "address" => ip.to_string(),
            "prefixlen" => prefix_of(address).to_string(),
            "scope" => if ip.is_loopback() { "host" } else if ip.is_unicast_link_local() { "link" } else { "global" },
        },
    };
    addresses.iter().filter(|address| address.ip.is_ipv4() == is_v4).map(describe).collect()
}

/// Every interface, with its addresses.
#[function("network.interfaces")]
fn interfaces(_: &Context) -> Result<Dict> {
    let describe = |interface: facts::network::Interface| {
        let entry = dict! { "up" => interface.is_up, "hwaddr" => interface.hardware_address };
        for (key, is_v4) in [("inet", true), ("inet6", false)] {
            entry.extend(
                Some(described(&interface.addresses, is_v4))
                    .filter(|all| !all.is_empty())
                    .map(|all| (key.into(), all.into())),
            );
        }
        (interface.name, entry)
    };
    Ok(facts::network::interfaces().into_iter().map(describe).collect())
}

/// The IPv4 addresses of one interface.
#[function("network.interface")]
fn interface(cx: &Context, iface: String) -> Result<Value> {
    Ok(about(cx, &iface, |found| described(&found.addresses, true)))
}

/// The first IPv4 address of one interface.
#[function("network.interface_ip")]
fn interface_ip(cx: &Context, iface: String) -> Result<Value> {
    Ok(about(cx, &iface, |found| {
        let first = found.addresses.iter().find(|address| address.ip.is_ipv4());
        first.map(|address| address.ip.to_string()).unwrap_or_default()
    }))
}

/// The interfaces with an IPv4 address that starts with this text.
#[function("network.ifacestartswith")]
fn ifacestartswith(_: &Context, cidr: String) -> Result<Value> {
    let addresses = facts::network::interfaces().into_iter().flat_map(|interface| interface.addresses);
    Ok(addresses.filter(|it| it.ip.is_ipv4() && it.ip.to_string().starts_with(&cidr)).map(|it| it.label).collect())
}

/// An IPv4 address in hexadecimal, as PXE names its files.
#[function("network.iphexval")]
fn iphexval(_: &Context, ip: String) -> Result<String> {
    Ok(format!("{:08X}", ip.parse::<Ipv4Addr>()?.to_bits()))
}

/// The hardware address of one interface.
#[function("network.hw_addr")]
fn hw_addr(cx: &Context, iface: String) -> Result<Value> {
    Ok(about(cx, &iface, |found| found.hardware_address.clone()))
}

choices!(
    enum Reach {
        Public = "public",
        Private = "private",
    }
);

#[derive(Default, Params)]
struct Selection {
    /// Only these interfaces, by name or glob.
    #[param(default)]
    interface: Vec<String>,
    /// Loopback addresses too.
    #[param(default)]
    include_loopback: bool,
    /// Only addresses in this network.
    cidr: Option<String>,
    /// Only public or private addresses.
    #[param(name = "type")]
    reach: Option<Reach>,
}

impl Selection {
    fn addresses(&self, is_v4: bool) -> Result<Vec<Address>> {
        let network: Option<Cidr> = self.cidr.as_deref().filter(|cidr| !cidr.is_empty()).map(str::parse).transpose()?;
        let patterns: Vec<_> = self.interface.iter().flat_map(|names| names.split(',')).map(str::trim).collect();
        let interfaces = facts::network::interfaces().into_iter();
        let chosen = interfaces
            .filter(|it| patterns.is_empty() || patterns.iter().any(|pattern| glob::matches(pattern, &it.name)));
        let mut addresses: Vec<_> = chosen.flat_map(|interface| interface.addresses).collect();
        addresses.retain(|Address { ip, .. }| {
            ip.is_ipv4() == is_v4
                && (!ip.is_loopback() || self.include_loopback || patterns.contains(&"lo"))
                && network.is_none_or(|network| network.contains(*ip))
                && self.reach.is_none_or(|reach| private(*ip) == (reach == Reach::Private))
        });
        addresses.sort_by_key(|address| address.ip);
        addresses.dedup_by_key(|address| address.ip);
        Ok(addresses)
    }

    fn networks(&self, is_v4: bool) -> Result<Vec<String>> {
        let network = |it: &Address| network_of(Cidr { address: it.ip, prefix: prefix_of(it) });
        let mut networks: Vec<_> = self.addresses(is_v4)?.iter().map(network).collect();
        networks.dedup();
        Ok(networks)
    }
}

/// The host's IPv4 addresses.
#[function("network.ip_addrs")]
fn ip_addrs(_: &Context, #[param(flatten)] selection: Selection) -> Result<Value> {
    Ok(selection.addresses(true)?.iter().map(|address| address.ip.to_string()).collect())
}

/// The host's IPv6 addresses.
#[function("network.ip_addrs6")]
fn ip_addrs6(_: &Context, #[param(flatten)] selection: Selection) -> Result<Value> {
    Ok(selection.addresses(false)?.iter().map(|address| address.ip.to_string()).collect())
}

/// The IPv4 networks that the host is on.
#[function("network.subnets")]
fn subnets(_: &Context, #[param(default)] interfaces: Vec<String>) -> Result<Vec<String>> {
    Selection { interface: interfaces, ..Selection::default() }.networks(true)
}

/// The IPv6 networks that the host is on.
#[function("network.subnets6")]
fn subnets6(_: &Context) -> Result<Vec<String>> {
    Selection::default().networks(false)
}

/// The networks of the host's IPv4 addresses.
#[function("network.ip_networks", unsupported = "verbose")]
fn ip_networks(_: &Context, #[param(flatten)] selection: Selection) -> Result<Vec<String>> {
    selection.networks(true)
}

/// The networks of the host's IPv6 addresses.
#[function("network.ip_networks6", unsupported = "verbose")]
fn ip_networks6(_: &Context, #[param(flatten)] selection: Selection) -> Result<Vec<String>> {
    selection.networks(false)
}

/// Whether the host has an address in a network, or in one of several.
#[function("network.in_subnet")]
fn in_subnet(_: &Context, cidr: Vec<String>) -> Result<bool> {
    let networks = cidr.iter().map(|cidr| Ok(cidr.parse()?)).collect::<Result<Vec<Cidr>>>()?;
    let addresses = [Selection::default().addresses(true)?, Selection::default().addresses(false)?];
    Ok(addresses.iter().flatten().any(|address| networks.iter().any(|network| network.contains(address.ip))))
}

/// A network's first address, mask and last address.
#[function("network.convert_cidr")]
fn convert_cidr(_: &Context, cidr: String) -> Result<Dict> {
    let Cidr { address, prefix } = cidr.parse()?;
    let host_bits = u128::MAX.checked_shr(prefix).unwrap_or(0);
    Ok(dict! {
        "network" => from_bits(bits(address) & !host_bits, address).to_string(),
        "netmask" => from_bits(!host_bits, address).to_string(),
        "broadcast" => from_bits(bits(address) | host_bits, address).to_string(),
    })
}

/// Whether an address is in a network.
#[function("network.ip_in_subnet")]
fn ip_in_subnet(_: &Context, ip_addr: String, cidr: String) -> Result<bool> {
    Ok(cidr.parse::<Cidr>()?.contains(ip_addr.parse()?))
}

/// The network of an address, as `10.0.0.0/24`.
#[function("network.calc_net")]
fn calc_net(_: &Context, ip_addr: String, netmask: Option<String>) -> Result<String> {
    Ok(network_of(netmask.map_or(ip_addr.clone(), |mask| format!("{ip_addr}/{mask}")).parse()?))
}

/// Whether an address is not routed on the internet.
#[function("network.is_private")]
fn is_private(_: &Context, ip_addr: String) -> Result<bool> {
    Ok(private(ip_addr.parse()?))
}

/// Whether an address is a loopback one.
#[function("network.is_loopback")]
fn is_loopback(_: &Context, ip_addr: String) -> Result<bool> {
    Ok(ip_addr.parse::<IpAddr>()?.is_loopback())
}

/// The host's name.
#[function("network.get_hostname")]
fn get_hostname(_: &Context) -> Result<String> {
    Ok(facts::host_name())
}

/// The host's name with its domain.
#[function("network.get_fqdn")]
fn get_fqdn(cx: &Context) -> Result<Option<Value>> {
    Ok(cx.grains().get("fqdn"))
}
