//! An IP address, with or without a prefix, as Python's `ipaddress` reads, prints and classifies it.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use zester_pattern::Cidr;

const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
const RESERVED: &str = "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

#[derive(Clone)]
pub struct Address {
    pub ip: IpAddr,
    /// `eth0` in `fe80::1%eth0`.
    scope: Option<String>,
    pub prefix: Option<u32>,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let (host, mask) = text.split_once('/').map_or((text, None), |(host, mask)| (host, Some(mask)));
        let (host, scope) = host.split_once('%').map_or((host, None), |(host, scope)| (host, Some(scope.to_owned())));
        let ip: IpAddr = host.parse().ok().filter(|ip: &IpAddr| ip.is_ipv6() || scope.is_none())?;
        let prefix = match mask {
            Some(mask) => Some(format!("{host}/{mask}").parse::<Cidr>().ok()?.prefix),
            None => None,
        };
        Some(Self { ip, scope, prefix })
    }

    pub fn version(&self) -> i64 {
        if self.ip.is_ipv4() { 4 } else { 6 }
    }

    fn width(&self) -> u32 {
        if self.ip.is_ipv4() { 32 } else { 128 }
    }

    pub fn with_prefix(&self) -> Self {
        Self { prefix: self.prefix.or(Some(self.width())), ..self.clone() }
    }

    pub fn network(&self) -> Cidr {
        Cidr { address: self.ip, prefix: self.prefix.unwrap_or(self.width()) }
    }

    pub fn host_bits(&self) -> u32 {
        self.width().saturating_sub(self.network().prefix)
    }

    /// The address at `offset` in this network.
    pub fn nth(&self, offset: u32) -> IpAddr {
        let mask = u128::MAX.checked_shl(self.host_bits()).unwrap_or(0);
        match self.ip {
            IpAddr::V4(ip) => Ipv4Addr::from_bits(ip.to_bits() & mask as u32 | offset).into(),
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() & mask | u128::from(offset)).into(),
        }
    }

    /// Whether it has a property that the `options` of a filter can name, or `None` for any other name.
    pub fn is(&self, property: &str) -> Option<bool> {
        let within = |ip, ranges: &str| {
            ranges.split_whitespace().any(|range| range.parse::<Cidr>().is_ok_and(|range| range.contains(ip)))
        };
        Some(match property {
            "private" => within(self.ip.to_canonical(), PRIVATE),
            "global" | "public" => !within(self.ip.to_canonical(), PRIVATE),
            "link-local" | "link_local" | "linklocal" | "ll" => within(self.ip, "169.254.0.0/16 fe80::/10"),
            "site-local" | "site_local" | "sl" => within(self.ip, "fec0::/10"),
            "loopback" | "lo" => self.ip.is_loopback(),
            "multicast" => self.ip.is_multicast(),
            "reserved" => within(self.ip, RESERVED),
            "unspecified" => self.ip.is_unspecified(),
            _ => return None,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ip {
            IpAddr::V6(ip) if let [0, 0, 0, 0, 0, 0xffff, high, low] = ip.segments() => {
                write!(out, "::ffff:{high:x}:{low:x}")?
            }
            ip => write!(out, "{ip}")?,
        }
        self.scope.iter().try_for_each(|scope| write!(out, "%{scope}"))?;
        self.prefix.iter().try_for_each(|prefix| write!(out, "/{prefix}"))
    }
}
