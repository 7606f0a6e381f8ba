//! Salt's filters on IP and MAC addresses.

use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use zester_value::{Dict, Value};

use super::Table;
use super::address::Address;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::python::{Arguments, Generator, Parameter, defined, string, text};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub const FILTERS: Table = &[
    ("is_ip", |_, value, arguments| is_address(&value, arguments, None)),
    ("is_ipv4", |_, value, arguments| is_address(&value, arguments, Some(4))),
    ("is_ipv6", |_, value, arguments| is_address(&value, arguments, Some(6))),
    ("ipaddr", |run, value, arguments| keep_addresses(run, &value, arguments, None)),
    ("ipv4", |run, value, arguments| keep_addresses(run, &value, arguments, Some(4))),
    ("ipv6", |run, value, arguments| keep_addresses(run, &value, arguments, Some(6))),
    ("ip_host", |run, value, arguments| {
        describe(run, &value, arguments, |_, address| Ok(address.with_prefix().to_string().into()))
    }),
    ("network_hosts", |run, value, arguments| describe(run, &value, arguments, hosts)),
    ("network_size", |run, value, arguments| describe(run, &value, arguments, size)),
    ("filter_by_networks", within_networks),
    ("ipwrap", wrap),
    ("gen_mac", random_mac),
    ("mac_str_to_bytes", mac_bytes),
    ("dns_check", resolve),
];

fn matching(value: &Value, options: &Parameter, version: Option<i64>) -> Result<Option<Address>> {
    let address = match defined(value)? {
        Value::Int(number) => {
            u32::try_from(*number).ok().and_then(|bits| Address::parse(&IpAddr::V4(bits.into()).to_string()))
        }
        _ => value.as_str().and_then(Address::parse),
    };
    let Some(address) = address.filter(|address| version.is_none_or(|version| version == address.version())) else {
        return Ok(None);
    };
    for option in options.text_or("")?.split(',').map(str::trim).filter(|option| !option.is_empty()) {
        match address.is(option) {
            Some(true) => {}
            Some(false) => return Ok(None),
            None => tracing::warn!("an option of an address filter is unknown and has no effect"),
        }
    }
    Ok(Some(address))
}

fn is_address(value: &Value, arguments: Arguments, version: Option<i64>) -> Result<Value> {
    Ok(matching(value, &arguments.one("options")?, version)?.is_some().into())
}

/// The matching addresses of a list, IPv4 first, or `None` if it is not a list.
fn all_matching(
    run: &mut Run,
    value: &Value,
    options: &Parameter,
    version: Option<i64>,
) -> Result<Option<Vec<Address>>> {
    if !matches!(value, Value::List(_) | Value::Tuple(_)) && value.as_object::<Generator>().is_none() {
        return Ok(None);
    }
    let items = run.items(value)?;
    run.spend(items.len() * 16)?;
    let mut addresses =
        items.iter().filter_map(|item| matching(item, options, version).transpose()).collect::<Result<Vec<_>>>()?;
    addresses.sort_by_key(Address::version);
    Ok(Some(addresses))
}

fn keep_addresses(run: &mut Run, value: &Value, arguments: Arguments, version: Option<i64>) -> Result<Value> {
    let options = arguments.one("options")?;
    Ok(match all_matching(run, value, &options, version)? {
        Some(addresses) => addresses.iter().map(Address::to_string).collect(),
        None => matching(value, &options, version)?
            .filter(|_| value.as_str().is_some())
            .map(|address| address.to_string())
            .into(),
    })
}

fn describe(
    run: &mut Run,
    value: &Value,
    arguments: Arguments,
    property: fn(&mut Run, &Address) -> Result<Value>,
) -> Result<Value> {
    let [options, version] = arguments.bind(["options", "version"])?;
    let version = version.optional_integer()?;
    match all_matching(run, value, &options, version)? {
        Some(addresses) if addresses.is_empty() => Ok(Value::None),
        Some(addresses) => addresses.iter().map(|address| property(run, address)).collect(),
        None => matching(value, &options, version)?
            .filter(|_| value.as_str().is_some())
            .map_or(Ok(Value::None), |address| property(run, &address)),
    }
}

fn size(_: &mut Run, network: &Address) -> Result<Value> {
    2i128
        .checked_pow(network.host_bits())
        .map(Value::Int)
        .ok_or_else(|| Fault::new("the size does not fit in 128 bits"))
}

/// Without the network's own address and, in IPv4, the broadcast address, unless there are only one or two.
fn hosts(run: &mut Run, network: &Address) -> Result<Value> {
    let size = 1u32 << network.host_bits().min(31);
    run.spend_on_items(size as usize)?;
    run.spend(size as usize * 4)?;
    let offsets = if size <= 2 { 0..size } else { 1..size - u32::from(network.ip.is_ipv4()) };
    Ok(offsets.map(|offset| network.nth(offset).to_string()).collect())
}

fn within_networks(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let networks = arguments.one("networks")?.required()?;
    if networks.is_none() {
        return Ok(value);
    }
    let parsed = |item: &Value| {
        Address::parse(string(item)?).ok_or_else(|| Fault::new("a value is not an IP address or network"))
    };
    let networks = run.items(&networks)?.iter().map(parsed).collect::<Result<Vec<_>>>()?;
    let mut filtered = |addresses: &Value| {
        let mut kept = Vec::new();
        for item in run.items(addresses)? {
            run.spend(8 + networks.len())?;
            let ip = parsed(&item)?.ip;
            kept.extend(networks.iter().filter(|network| network.network().contains(ip)).map(|_| item.clone()));
            crate::limits::check_items(kept.len())?;
        }
        Ok(Value::from(kept))
    };
    match &value {
        Value::Dict(interfaces) => interfaces
            .iter()
            .map(|(name, addresses)| Ok((name, filtered(&addresses)?)))
            .collect::<Result<Dict>>()
            .map(Value::Dict),
        _ => filtered(&value),
    }
}

fn wrap(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let wrapped = |item: Value| match item.as_str().and_then(Address::parse).filter(|address| address.ip.is_ipv6()) {
        Some(address) if address.prefix.is_some() => fail!("it takes an address without a prefix length"),
        Some(address) => Ok(format!("[{address}]").into()),
        None => defined(&item).cloned(),
    };
    if matches!(value, Value::List(_) | Value::Tuple(_)) {
        run.items(&value)?.into_iter().map(wrapped).collect()
    } else {
        wrapped(value)
    }
}

fn random_mac(_: &mut Run, prefix: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let [_, first, second, third] = fastrand::u32(..).to_be_bytes();
    Ok(format!("{}:{first:02X}:{second:02X}:{third:02X}", text(&prefix)?).into())
}

fn mac_bytes(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let text = string(&value)?;
    let stride = match text.len() {
        12 => 2,
        17 => 3,
        _ => fail!("Invalid MAC address"),
    };
    let bytes = (0..6).map(|index| u8::from_str_radix(text.get(index * stride..index * stride + 2)?, 16).ok());
    bytes.collect::<Option<_>>().map(Value::Bytes).ok_or_else(|| Fault::new("Invalid MAC address"))
}

/// The first address of a name that accepts a connection on the port, or else its first address.
fn resolve(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    super::host::reach_host(run)?;
    let [port, _, ipv6] = arguments.bind(["port", "safe", "ipv6"])?;
    let Ok(port) = text(&port.required()?)?.parse::<u16>() else { fail!("the port must be a number up to 65535") };
    let (name, wants_ipv6) = (string(&value)?, ipv6.given().map(|_| ipv6.flag()).transpose()?);
    run.spend(10_000)?;
    let mut found: Vec<_> = (name, port).to_socket_addrs().into_iter().flatten().collect();
    if wants_ipv6 == Some(false) || wants_ipv6 == Some(true) && found.iter().any(|address| address.is_ipv6()) {
        found.retain(|address| Some(address.is_ipv6()) == wants_ipv6);
    }
    let reachable =
        found.iter().find(|address| found.len() == 1 || TcpStream::connect_timeout(address, CONNECT_TIMEOUT).is_ok());
    let Some(address) = reachable.or(found.first()) else {
        fail!("DNS lookup or connection check of '{name}' failed.")
    };
    wrap(run, address.ip().to_string().into(), Arguments::default())
}
