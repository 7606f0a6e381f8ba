//! The names in extensions, such as `DNS:www.example.test` or `IP:192.0.2.1`.

use std::net::IpAddr;

use der::asn1::{Ia5String, ObjectIdentifier, OctetString};
use x509_cert::ext::pkix::name::GeneralName;
use zester_state::prelude::*;

use super::asn1::show_hex;
use super::names;

const LONGEST_LABEL: usize = 63;

pub fn parse_oid(text: &str) -> Result<ObjectIdentifier> {
    text.parse().map_err(|_| Error::new(format_args!("Invalid oid: {text}")))
}

pub fn ascii(text: &str) -> Result<Ia5String> {
    Ia5String::new(text).map_err(|_| Error::new(format_args!("'{text}' must be ASCII")))
}

/// In Punycode where it needs that, after one of the `prefixes` if it has any.
fn domain(given: &str, prefixes: &[&str]) -> Result<String> {
    let (prefix, name) =
        prefixes.iter().find_map(|prefix| Some((*prefix, given.strip_prefix(prefix)?))).unwrap_or(("", given));
    let name = if name.is_ascii() { Some(name.to_owned()) } else { idna::domain_to_ascii(name).ok() };
    let is_label = |label: &str| {
        (1..=LONGEST_LABEL).contains(&label.len()) && label.chars().all(|it| it.is_alphanumeric() || "-_".contains(it))
    };
    match name.filter(|name| name.strip_suffix('.').unwrap_or(name).split('.').all(is_label)) {
        Some(name) => Ok(format!("{prefix}{name}")),
        None => fail!("'{given}' is not a domain name that can stand here"),
    }
}

fn uri(given: &str) -> Result<String> {
    let Some((scheme, rest)) = given.split_once("://") else { return Ok(given.to_owned()) };
    let (host, rest) = rest.split_at(rest.find(['/', ':', '?', '#']).unwrap_or(rest.len()));
    Ok(if host.is_ascii() { given.to_owned() } else { format!("{scheme}://{}{rest}", domain(host, &[])?) })
}

fn octets(address: &str) -> Option<Vec<u8>> {
    Some(match address.parse().ok()? {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    })
}

/// A network is its address and then its mask.
fn address_or_network(given: &str) -> Option<Vec<u8>> {
    let Some((address, mask)) = given.split_once('/') else { return octets(given) };
    let address = octets(address)?;
    let mask = match mask.parse::<usize>() {
        Ok(bits) if bits <= address.len() * 8 => {
            (0..address.len()).map(|byte| (0xff00_u16 >> bits.saturating_sub(byte * 8).min(8)) as u8).collect()
        }
        _ => octets(mask)?,
    };
    let is_network = mask.len() == address.len() && address.iter().zip(&mask).all(|(byte, mask)| byte & !mask == 0);
    is_network.then(|| [address, mask].concat())
}

fn of_kind(kind: &str, value: &Value) -> Result<GeneralName> {
    let text = value.to_string();
    Ok(match (kind.trim().to_lowercase().as_str(), text.trim()) {
        ("dns", name) => GeneralName::DnsName(ascii(&domain(name, &["*.", "."])?)?),
        ("email", address) => GeneralName::Rfc822Name(ascii(&match address.rsplit_once('@') {
            Some((user, host)) => format!("{user}@{}", domain(host, &[])?),
            None => domain(address, &["."])?,
        })?),
        ("uri", given) => GeneralName::UniformResourceIdentifier(ascii(&uri(given)?)?),
        ("rid", given) => GeneralName::RegisteredId(parse_oid(given)?),
        ("ip" | "ip address", given) => match address_or_network(given) {
            Some(bytes) => GeneralName::IpAddress(OctetString::new(bytes)?),
            None => fail!("Provided value {given} does not seem to be an IP address or network range."),
        },
        ("dirname", _) => GeneralName::DirectoryName(names::parse(value)?),
        ("othername", _) => fail!("otherName is currently not implemented"),
        (kind, _) => fail!("GeneralName type {kind} is invalid"),
    })
}

/// Of `kind:value`.
pub fn parse_one(text: &str) -> Result<GeneralName> {
    match text.split_once(':') {
        Some((kind, value)) => of_kind(kind, &value.trim().into()),
        None => fail!("'{text}' needs a type before it, as in DNS:{text}"),
    }
}

/// Each item is `kind:value`, or a mapping of kinds to values.
pub fn parse(items: &[Value]) -> Result<Vec<GeneralName>> {
    let of_item = |item: &Value| match item.as_dict() {
        Some(pairs) => pairs.iter().map(|(kind, value)| of_kind(&kind.to_string(), &value)).collect(),
        None => vec![parse_one(&item.to_string())],
    };
    items.iter().flat_map(of_item).collect()
}

fn show_address(bytes: &[u8]) -> String {
    match bytes.len() {
        4 => bytes.iter().map(u8::to_string).collect::<Vec<_>>().join("."),
        16 => {
            bytes.as_chunks().0.iter().map(|[high, low]| format!("{high:02x}{low:02x}")).collect::<Vec<_>>().join(":")
        }
        length @ (8 | 32) => {
            let (address, mask) = bytes.split_at(length / 2);
            format!("{}/{}", show_address(address), mask.iter().map(|byte| byte.count_ones()).sum::<u32>())
        }
        _ => show_hex(bytes),
    }
}

/// Its kind, in Salt's spelling, and its value.
pub fn kind_and_value(name: &GeneralName) -> (&'static str, String) {
    match name {
        GeneralName::DnsName(name) => ("DNS", name.to_string()),
        GeneralName::Rfc822Name(address) => ("mail", address.to_string()),
        GeneralName::UniformResourceIdentifier(uri) => ("URI", uri.to_string()),
        GeneralName::RegisteredId(id) => ("RID", id.to_string()),
        GeneralName::IpAddress(bytes) => ("IP", show_address(bytes.as_bytes())),
        GeneralName::DirectoryName(name) => ("dirName", names::show(name)),
        GeneralName::OtherName(other) => ("otherName", format!("{};{}", other.type_id, show_hex(other.value.value()))),
        GeneralName::EdiPartyName(party) => ("ediPartyName", party.party_name.value().into()),
    }
}

pub fn show<'a>(names: impl IntoIterator<Item = &'a GeneralName>) -> Vec<String> {
    names.into_iter().map(kind_and_value).map(|(kind, value)| format!("{kind}:{value}")).collect()
}
