//! Names and zones.

use std::net::IpAddr;

use zester_state::prelude::*;

/// The names that this host's addresses resolve to, as `fqdns`.
#[function("network.fqdns")]
fn fqdns(cx: &Context) -> Result<Dict> {
    Ok(dict! { "fqdns" => cx.grains().get("fqdns") })
}

/// A hosts file, as each address with its names.
#[function("dnsutil.parse_hosts")]
fn parse_hosts(
    cx: &Context,
    #[param(default = "/etc/hosts")] hostsfile: String,
    /// The text, in place of a file.
    hosts: Option<String>,
) -> Result<Dict> {
    let text = match hosts {
        Some(text) => text,
        None => zester_kit::edit::TextFile::read(&cx.host, hostsfile)?.text,
    };
    let mut by_address = std::collections::BTreeMap::<_, Vec<_>>::new();
    for mut words in text.lines().filter_map(|line| line.split('#').next()).map(str::split_whitespace) {
        if let Some(address) = words.next() {
            by_address.entry(address).or_default().extend(words);
        }
    }
    Ok(by_address.into_iter().collect())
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
