//! Questions about interfaces and addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use zester_host::facts::{self, network::Address};
use zester_pattern::{Cidr, glob};
use zester_state::Function;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[],
    functions: &[
        Function { name: "network.hwaddr", ..HW_ADDR },
        Function { name: "network.ipaddrs", ..IP_ADDRS },
        Function { name: "network.ipaddrs6", ..IP_ADDRS6 },
        Function { name: "dig.A", ..A },
        Function { name: "dig.AAAA", ..AAAA },
        A,
        AAAA,
        CALC_NET,
        GET_FQDN,
        GET_HOSTNAME,
        HW_ADDR,
        INTERFACE,
        INTERFACES,
        INTERFACE_IP,
        IN_SUBNET,
        IP_ADDRS,
        IP_ADDRS6,
        IP_IN_SUBNET,
        IS_LOOPBACK,
        IS_PRIVATE,
        SUBNETS,
    ],
};

fn bits(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => u128::from(ip.to_bits()) << 96,
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

fn prefix_of(address: &Address) -> u32 {
    address.netmask.map_or(0, |mask| bits(mask).leading_ones())
}

fn network_of(Cidr { address, prefix }: Cidr) -> String {
    let kept = bits(address) & !u128::MAX.checked_shr(prefix).unwrap_or(0);
    let first: IpAddr = if address.is_ipv4() {
        Ipv4Addr::from_bits((kept >> 96) as u32).into()
    } else {
        Ipv6Addr::from_bits(kept).into()
    };
    format!("{first}/{prefix}")
}

fn private(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            ip.is_private() || ip.is_loopback() || ip.is_link_local() || ip.is_documentation() || ip.is_unspecified()
        }
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local(),
    }
}

fn named(iface: &str) -> Result<facts::network::Interface> {
    let found = facts::network::interfaces().into_iter().find(|interface| interface.name == iface);
    found.ok_or_else(|| Error::new(format_args!("Interface \"{iface}\" not in available interfaces")))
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
fn interface(_: &Context, iface: String) -> Result<Vec<Dict>> {
    Ok(described(&named(&iface)?.addresses, true))
}

/// The first IPv4 address of one interface.
#[function("network.interface_ip")]
fn interface_ip(_: &Context, iface: String) -> Result<String> {
    Ok(named(&iface)?
        .addresses
        .iter()
        .find(|address| address.ip.is_ipv4())
        .map(|address| address.ip.to_string())
        .unwrap_or_default())
}

/// The hardware address of one interface.
#[function("network.hw_addr")]
fn hw_addr(_: &Context, iface: String) -> Result<Option<String>> {
    Ok(named(&iface)?.hardware_address)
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
        let network: Option<Cidr> = self.cidr.as_deref().map(str::parse).transpose()?;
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
    let addresses = Selection { interface: interfaces, ..Selection::default() }.addresses(true)?;
    let mut networks: Vec<_> =
        addresses.iter().map(|it| network_of(Cidr { address: it.ip, prefix: prefix_of(it) })).collect();
    networks.dedup();
    Ok(networks)
}

/// Whether the host has an address in a network.
#[function("network.in_subnet")]
fn in_subnet(_: &Context, cidr: String) -> Result<bool> {
    let is_v4 = !cidr.contains(':');
    Ok(!Selection { cidr: Some(cidr), ..Selection::default() }.addresses(is_v4)?.is_empty())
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

/// The IPv4 addresses of a name, from the system's resolver.
#[function("dnsutil.A", unsupported = "nameserver")]
fn a(_: &Context, host: String) -> Result<Value> {
    Ok(facts::addresses_of(&host).iter().filter(|ip| ip.is_ipv4()).map(ToString::to_string).collect())
}

/// The IPv6 addresses of a name, from the system's resolver.
#[function("dnsutil.AAAA", unsupported = "nameserver")]
fn aaaa(_: &Context, host: String) -> Result<Value> {
    Ok(facts::addresses_of(&host).iter().filter(|ip| ip.is_ipv6()).map(ToString::to_string).collect())
}
