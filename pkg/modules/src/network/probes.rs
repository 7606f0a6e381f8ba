//! Whether another host can be reached.

use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use zester_host::process::{Command, Output};
use zester_state::prelude::*;

const LONGEST_TRACE: Duration = Duration::from_secs(120);

choices!(
    enum Protocol {
        Tcp = "tcp",
        Udp = "udp",
    }
);

choices!(
    enum Version {
        V4 = "ipv4",
        V6 = "ipv6",
    }
);

/// Refuses what a tool would take for an option.
pub fn checked_name(host: &str) -> Result<&str> {
    if !host.starts_with(|first: char| first.is_alphanumeric() || "_.:".contains(first))
        || host.contains(char::is_whitespace)
    {
        fail!("'{host}' is not the name or address of a host");
    }
    Ok(host)
}

fn probe(cx: &Context, command: Command, host: &str) -> Result<Output> {
    Ok(cx.host.ask(&Command { merge_stderr: true, ..command.arg(checked_name(host)?) }.only_reading())?)
}

/// What `ping` prints for four packets.
#[function("network.ping")]
fn ping(
    cx: &Context,
    host: String,
    /// The seconds to wait for an answer.
    #[param(default)]
    timeout: Value,
    /// Give only whether the host answered.
    #[param(default)]
    return_boolean: bool,
) -> Result<Value> {
    let wait = timeout.is_true().then(|| zester_state::convert::<f64>("timeout", &timeout)).transpose()?;
    let output = probe(cx, Command::new("ping").args(wait.map(|it| format!("-W{it}"))).arg("-c4"), &host)?;
    Ok(if return_boolean { output.succeeded().into() } else { output.stdout.text().into() })
}

/// What `dig` prints for a name.
#[function("network.dig")]
fn dig(cx: &Context, host: String) -> Result<String> {
    Ok(probe(cx, Command::new("dig"), &host)?.stdout.text())
}

/// ` 3  name (address)  1.2 ms  *  1.4 ms`
fn hop(line: &str) -> Option<Dict> {
    let words: Vec<_> = line.split_whitespace().collect();
    let hop = dict! { "count" => words.first()?.parse::<u32>().ok()?, "hostname" => "*" };
    let pairs = || words.iter().zip(&words[1..]);
    if let Some((name, ip)) = pairs().find(|(_, ip)| ip.starts_with('(')) {
        hop.insert("hostname", *name);
        hop.insert("ip", ip.trim_matches(['(', ')']));
    }
    let times = pairs().filter(|(_, unit)| **unit == "ms").flat_map(|(time, _)| time.parse::<f64>());
    hop.extend(times.zip(1..).map(|(time, number)| (format!("ms{number}").into(), time.into())));
    Some(hop)
}

/// The hops on the way to a host, by `traceroute`.
#[function("network.traceroute")]
fn traceroute(cx: &Context, host: String) -> Result<Vec<Dict>> {
    let output = probe(cx, Command::new("traceroute").timeout(LONGEST_TRACE), &host)?.checked()?;
    Ok(output.stdout.text().lines().filter_map(hop).collect())
}

/// UDP has no connection, so only an answer shows that something listens.
fn exchange(to: SocketAddr, timeout: Duration) -> std::io::Result<()> {
    let socket = UdpSocket::bind((if to.is_ipv4() { IpAddr::from([0; 4]) } else { IpAddr::from([0_u8; 16]) }, 0))?;
    socket.connect(to)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.send(b"zester")?;
    socket.recv(&mut [0; 255]).map(drop)
}

/// Tries a port of a host, and gives a `result` and a `comment`.
#[function("network.connect")]
fn connect(
    _: &Context,
    host: String,
    port: u16,
    #[param(default = "tcp")] proto: Protocol,
    #[param(default = "5")] timeout: Duration,
    family: Option<Version>,
) -> Result<Dict> {
    let mut addresses = (host.as_str(), port).to_socket_addrs().into_iter().flatten();
    let Some(to) = addresses.find(|to| family.is_none_or(|family| to.is_ipv4() == (family == Version::V4))) else {
        return Ok(
            dict! { "result" => false, "comment" => format!("Unable to resolve host {host} on {proto} port {port}") },
        );
    };
    let is_reached = match proto {
        Protocol::Tcp => TcpStream::connect_timeout(&to, timeout).is_ok(),
        Protocol::Udp => exchange(to, timeout).is_ok(),
    };
    let verb = if is_reached { "Successfully connected" } else { "Unable to connect" };
    Ok(dict! { "result" => is_reached, "comment" => format!("{verb} to {host} ({}) on {proto} port {port}", to.ip()) })
}
