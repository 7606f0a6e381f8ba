//! Names and zones.

use std::net::IpAddr;

use zester_host::facts;
use zester_state::prelude::*;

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

/// The name under which an address has its reverse record.
#[function("network.reverse_ip")]
fn reverse_ip(_: &Context, ip_addr: String) -> Result<String> {
    Ok(match ip_addr.parse()? {
        IpAddr::V4(ip) => {
            ip.octets().iter().rev().map(|octet| format!("{octet}.")).collect::<String>() + "in-addr.arpa"
        }
        IpAddr::V6(ip) => {
            format!("{:032x}", ip.to_bits()).chars().rev().flat_map(|c| [c, '.']).collect::<String>() + "ip6.arpa"
        }
    })
}

/// A zone's serial number, as YYYYMMDDNN. It is kept in a grain.
#[function("dnsutil.serial")]
fn serial(
    cx: &Scope,
    #[param(default)] zone: String,
    /// Move to the next number, and keep it.
    #[param(default)]
    update: bool,
) -> Result<Value> {
    let grain = if zone.is_empty() { "dnsserial".to_owned() } else { format!("dnsserial_{zone}") };
    let stored = cx.grains().get(&grain).filter(Value::is_true);
    let first_of_today = jiff::Zoned::now().strftime("%Y%m%d01").to_string();
    if !update {
        return Ok(stored.unwrap_or(first_of_today.into()));
    }
    let last: u64 = stored.map_or(Ok(0), |stored| stored.to_string().parse())?;
    let next = Value::from(last.saturating_add(1).max(first_of_today.parse()?).to_string());
    // A preview shows the number that a real run would take.
    if cx.mode() == zester_state::Mode::Apply {
        cx.call("grains.setval", vec![grain.into(), next.clone()], &Dict::new())?;
    }
    Ok(next)
}
