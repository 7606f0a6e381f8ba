use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use crate::Error;

/// A range of addresses: `10.0.0.0/24`, `10.0.0.0/255.255.255.0`, `fd00::/8`, or one address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cidr {
    pub address: IpAddr,
    pub prefix: u32,
}

/// The address in the high bits, and its width.
fn bits(address: IpAddr) -> (u128, u32) {
    match address {
        IpAddr::V4(address) => (u128::from(address.to_bits()) << 96, 32),
        IpAddr::V6(address) => (address.to_bits(), 128),
    }
}

impl Cidr {
    pub fn contains(&self, address: IpAddr) -> bool {
        let ((ours, width), (theirs, their_width)) = (bits(self.address), bits(address));
        width == their_width && (ours ^ theirs).leading_zeros() >= self.prefix
    }
}

fn prefix_length(text: &str) -> Option<u32> {
    text.parse().ok().or_else(|| {
        let (mask, _) = bits(text.parse().ok()?);
        (mask.leading_ones() == mask.count_ones()).then_some(mask.leading_ones())
    })
}

impl FromStr for Cidr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (address, prefix) = text.split_once('/').map_or((text, None), |(left, right)| (left, Some(right)));
            let address = address.parse().ok()?;
            let (_, width) = bits(address);
            let prefix = prefix.map_or(Some(width), prefix_length)?;
            (prefix <= width).then_some(Self { address, prefix })
        };
        parse().ok_or_else(|| Error::Network(text.into()))
    }
}

impl fmt::Display for Cidr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.address, self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_holds_addresses_of_its_own_family() {
        let holds = |range: &str, address: &str| range.parse::<Cidr>().unwrap().contains(address.parse().unwrap());
        assert!(holds("10.1.0.0/16", "10.1.9.9") && holds("10.1.0.0/255.255.0.0", "10.1.9.9"));
        assert!(holds("fd00::/8", "fdff::1") && holds("0.0.0.0/0", "8.8.8.8") && holds("::1", "::1"));
        assert!(!holds("10.1.0.0/16", "10.2.0.1") && !holds("::/0", "10.0.0.1") && !holds("10.0.0.1", "10.0.0.2"));
        assert!(["10.0.0.0/33", "10.0.0/8", "10.0.0.0/255.0.255.0"].iter().all(|bad| bad.parse::<Cidr>().is_err()));
    }
}
