//! Interfaces, addresses and gateways.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use nix::ifaddrs::getifaddrs;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;
use zester_value::{Dict, Value, dict};

use super::{Group, read};

pub(super) const GROUP: Group = Group {
    names: "ipv4 ipv6 ip_interfaces ip4_interfaces ip6_interfaces hwaddr_interfaces ip_gw ip4_gw ip6_gw",
    find: network,
};

#[derive(Debug, Default)]
pub struct Interface {
    pub name: String,
    pub is_up: bool,
    pub hardware_address: Option<String>,
    pub addresses: Vec<Address>,
}

#[derive(Debug)]
pub struct Address {
    pub ip: IpAddr,
    pub netmask: Option<IpAddr>,
    pub broadcast: Option<IpAddr>,
    /// The interface's name, or an alias such as `eth0:1`.
    pub label: String,
}

pub(super) fn ip_of(address: &SockaddrStorage) -> Option<IpAddr> {
    address.as_sockaddr_in().map(|v4| v4.ip().into()).or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}

pub fn interfaces() -> Vec<Interface> {
    let mut interfaces: Vec<Interface> = Vec::new();
    for entry in getifaddrs().into_iter().flatten() {
        let name = entry.interface_name.split(':').next().unwrap_or_default();
        let at = interfaces.iter().position(|known| known.name == name).unwrap_or_else(|| {
            let is_up = entry.flags.contains(InterfaceFlags::IFF_UP);
            interfaces.push(Interface { name: name.to_owned(), is_up, ..Interface::default() });
            interfaces.len() - 1
        });
        let [ip, netmask, broadcast] = [entry.address, entry.netmask, entry.broadcast].map(|it| ip_of(&it?));
        if let Some(ip) = ip {
            interfaces[at].addresses.push(Address { ip, netmask, broadcast, label: entry.interface_name });
        } else if let Some(bytes) = entry.address.and_then(|address| address.as_link_addr()?.addr()) {
            interfaces[at].hardware_address = Some(bytes.map(|byte| format!("{byte:02x}")).join(":"));
        }
    }
    interfaces
}

fn network() -> Dict {
    let interfaces = interfaces();
    let by_interface = |wanted: fn(&IpAddr) -> bool| -> Dict {
        let listed = |interface: &Interface| -> Value {
            interface.addresses.iter().map(|address| address.ip).filter(wanted).map(|ip| ip.to_string()).collect()
        };
        interfaces.iter().map(|interface| (&interface.name, listed(interface))).collect()
    };
    let mut all: Vec<_> =
        interfaces.iter().flat_map(|interface| &interface.addresses).map(|address| address.ip).collect();
    all.sort();
    all.dedup();
    let (gateway4, gateway6) = (gateway4(), gateway6());
    let or_false = |gateway: Option<IpAddr>| gateway.map_or(false.into(), |ip| Value::from(ip.to_string()));
    dict! {
        "ipv4" => all.iter().filter(|ip| ip.is_ipv4()).map(ToString::to_string).collect::<Value>(),
        "ipv6" => all.iter().filter(|ip| ip.is_ipv6()).map(ToString::to_string).collect::<Value>(),
        "ip_interfaces" => by_interface(|_| true),
        "ip4_interfaces" => by_interface(IpAddr::is_ipv4),
        "ip6_interfaces" => by_interface(IpAddr::is_ipv6),
        "hwaddr_interfaces" => interfaces.iter().filter_map(|it| Some((&it.name, it.hardware_address.as_ref()?))).collect::<Dict>(),
        "ip_gw" => gateway4.or(gateway6).is_some(),
        "ip4_gw" => or_false(gateway4),
        "ip6_gw" => or_false(gateway6),
    }
}

fn gateway4() -> Option<IpAddr> {
    read("/proc/net/route")?.lines().find_map(|route| match route.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00000000", gateway, ..] => {
            Some(Ipv4Addr::from(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes()).into())
        }
        _ => None,
    })
}

fn gateway6() -> Option<IpAddr> {
    read("/proc/net/ipv6_route")?.lines().find_map(|route| match route.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00", _, _, gateway, ..] => u128::from_str_radix(gateway, 16)
            .ok()
            .filter(|bits| *bits != 0)
            .map(|bits| Ipv6Addr::from_bits(bits).into()),
        _ => None,
    })
}
