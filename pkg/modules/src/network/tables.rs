//! The kernel's routes, neighbours and sockets.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use zester_host::process::Command;
use zester_state::prelude::*;

choices!(
    enum AddressFamily {
        Inet = "inet",
        Inet6 = "inet6",
    }
);

/// By their numbers in the kernel, from 1.
const TCP_STATES: &str =
    "ESTABLISHED SYN_SENT SYN_RECV FIN_WAIT1 FIN_WAIT2 TIME_WAIT CLOSE CLOSE_WAIT LAST_ACK LISTEN CLOSING";

/// Reads each line of a table in `/proc/net`. A kernel without IPv6 lacks some of them.
fn rows<T>(cx: &Context, table: &str, read: impl Fn(&[&str]) -> Option<T>) -> Result<Vec<T>> {
    let bytes = cx.host.read_if_present(format!("/proc/net/{table}"))?.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.lines().filter_map(|line| read(&line.split_whitespace().collect::<Vec<_>>())).collect())
}

/// Written as 32-bit words in the host's byte order.
fn address(hex: &str) -> Option<IpAddr> {
    let words = (0..hex.len()).step_by(8).map(|at| u32::from_str_radix(hex.get(at..at + 8)?, 16).ok());
    let bytes: Vec<_> = words.collect::<Option<Vec<_>>>()?.into_iter().flat_map(u32::to_ne_bytes).collect();
    let v4 = <[u8; 4]>::try_from(&bytes[..]).map(|bytes| Ipv4Addr::from(bytes).into());
    v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(|bytes| Ipv6Addr::from(bytes).into())).ok()
}

fn route(family: AddressFamily, ends: [String; 3], flags: &str, interface: &str) -> Option<Dict> {
    const REJECTS: u32 = 0x200;
    let ([destination, gateway, netmask], flags) = (ends, u32::from_str_radix(flags, 16).ok()?);
    let letters: String = "UGH".chars().zip(0..).filter(|(_, bit)| flags >> bit & 1 == 1).map(|(it, _)| it).collect();
    (flags & REJECTS == 0).then(|| {
        dict! {
            "addr_family" => family.to_string(),
            "destination" => destination,
            "gateway" => gateway,
            "netmask" => netmask,
            "flags" => letters,
            "interface" => interface,
        }
    })
}

fn route4(row: &[&str]) -> Option<Dict> {
    let [interface, destination, gateway, flags, _, _, _, mask, ..] = row else { return None };
    let ends = [address(destination)?, address(gateway)?, address(mask)?].map(|ip| ip.to_string());
    route(AddressFamily::Inet, ends, flags, interface)
}

fn route6(row: &[&str]) -> Option<Dict> {
    let [destination, prefix, _, _, gateway, _, _, _, flags, interface] = row else { return None };
    let ip = |hex| u128::from_str_radix(hex, 16).ok().map(Ipv6Addr::from_bits);
    let destination = format!("{}/{}", ip(destination)?, u8::from_str_radix(prefix, 16).ok()?);
    route(AddressFamily::Inet6, [destination, ip(gateway)?.to_string(), String::new()], flags, interface)
}

/// The routes, without those that refuse traffic.
#[function("network.routes")]
fn routes(cx: &Context, family: Option<AddressFamily>) -> Result<Vec<Dict>> {
    let v4 = if family == Some(AddressFamily::Inet6) { Vec::new() } else { rows(cx, "route", route4)? };
    let v6 = if family == Some(AddressFamily::Inet) { Vec::new() } else { rows(cx, "ipv6_route", route6)? };
    Ok([v4, v6].concat())
}

/// The default routes.
#[function("network.default_route")]
fn default_route(cx: &Context, family: Option<AddressFamily>) -> Result<Vec<Dict>> {
    let has = |route: &Dict, key, wanted: &str| route.get(key).is_some_and(|it| it.as_str() == Some(wanted));
    let mut routes = routes(cx, family)?;
    routes.retain(|route| has(route, "netmask", "0.0.0.0") || has(route, "destination", "::/0"));
    Ok(routes)
}

fn ip(cx: &Context, words: &[&str]) -> Result<String> {
    Ok(cx.host.ask(&Command::new("ip").args(words).only_reading())?.checked()?.stdout.text())
}

/// The word that follows `key` in a line that `ip` printed.
fn after<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_whitespace().skip_while(|word| *word != key).nth(1)
}

/// The gateway, interface and source address that traffic to an address would take.
#[function("network.get_route")]
fn get_route(cx: &Context, #[param(name = "ip")] destination: String) -> Result<Dict> {
    let line = ip(cx, &["route", "get", "to", &destination])?;
    let [gateway, interface, source] = ["via", "dev", "src"].map(|key| after(&line, key));
    Ok(dict! { "destination" => destination, "gateway" => gateway, "interface" => interface, "source" => source })
}

/// The IPv4 neighbours, by their hardware addresses.
#[function("network.arp")]
fn arp(cx: &Context) -> Result<Dict> {
    let neighbour = |row: &[&str]| match row {
        [ip, _, flags, hardware, _, _] if *flags != "0x0" => Some(((*hardware).to_owned(), (*ip).to_owned())),
        _ => None,
    };
    Ok(rows(cx, "arp", neighbour)?.into_iter().collect())
}

/// The IPv6 neighbours, by their hardware addresses.
#[function("network.ip_neighs6")]
fn ip_neighs6(cx: &Context) -> Result<Dict> {
    let table = ip(cx, &["-6", "neigh", "show"])?;
    Ok(table.lines().filter_map(|line| Some((after(line, "lladdr")?, line.split(' ').next()?))).collect())
}

struct Socket {
    local: (IpAddr, u16),
    remote: (IpAddr, u16),
    state: &'static str,
    /// Bytes to send, and bytes not yet read.
    queues: (u32, u32),
    uid: String,
    inode: String,
}

fn socket(row: &[&str]) -> Option<Socket> {
    let [_, local, remote, state, queues, _, _, uid, _, inode, ..] = row else { return None };
    let end =
        |text: &str| text.split_once(':').and_then(|(ip, port)| address(ip).zip(u16::from_str_radix(port, 16).ok()));
    let (to_send, to_read) = queues.split_once(':')?;
    Some(Socket {
        local: end(local)?,
        remote: end(remote)?,
        state: TCP_STATES.split(' ').nth(usize::from_str_radix(state, 16).ok()?.checked_sub(1)?)?,
        queues: (u32::from_str_radix(to_send, 16).ok()?, u32::from_str_radix(to_read, 16).ok()?),
        uid: (*uid).to_owned(),
        inode: (*inode).to_owned(),
    })
}

/// The established TCP connections, numbered from 0.
#[function("network.active_tcp")]
fn active_tcp(cx: &Context) -> Result<Dict> {
    let describe = |Socket { local, remote, .. }| {
        dict! {
            "local_addr" => local.0.to_canonical().to_string(),
            "local_port" => local.1,
            "remote_addr" => remote.0.to_canonical().to_string(),
            "remote_port" => remote.1,
        }
    };
    let sockets = rows(cx, "tcp", socket)?.into_iter().chain(rows(cx, "tcp6", socket)?);
    Ok(sockets.filter(|socket| socket.state == "ESTABLISHED").map(describe).enumerate().collect())
}

/// Every TCP and UDP socket, with the program that has it.
#[function("network.netstat")]
fn netstat(cx: &Context) -> Result<Vec<Dict>> {
    let mut programs = HashMap::new();
    for process in cx.host.processes()? {
        for target in process.descriptors().unwrap_or_default() {
            if let Some(inode) = target.to_str().and_then(|it| it.strip_prefix("socket:[")?.strip_suffix(']')) {
                programs.entry(inode.to_owned()).or_insert_with(|| format!("{}/{}", process.pid, process.name()));
            }
        }
    }
    let end = |(ip, port): (IpAddr, u16)| if port == 0 { format!("{ip}:*") } else { format!("{ip}:{port}") };
    let mut listed = Vec::new();
    for proto in ["tcp", "tcp6", "udp", "udp6"] {
        for socket in rows(cx, proto, socket)? {
            let entry = dict! {
                "proto" => proto,
                "recv-q" => socket.queues.1.to_string(),
                "send-q" => socket.queues.0.to_string(),
                "local-address" => end(socket.local),
                "remote-address" => end(socket.remote),
                "user" => socket.uid,
                "program" => programs.get(&socket.inode).map_or("-", String::as_str),
                "inode" => socket.inode,
            };
            entry.extend(proto.starts_with("tcp").then(|| ("state".into(), socket.state.into())));
            listed.push(entry);
        }
    }
    Ok(listed)
}
