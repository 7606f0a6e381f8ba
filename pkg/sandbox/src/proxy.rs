//! The sandbox's only way to the network: an HTTP proxy on its loopback that fetches from allowed hosts.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

const LONGEST_HEAD: u64 = 64 << 10;
const MOST_HEADERS: usize = 100;
const MOST_NAMED: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// These are about the connection to us, or would give a fetch a body.
const DROPPED_HEADERS: [&str; 5] =
    ["connection", "content-length", "proxy-authorization", "proxy-connection", "transfer-encoding"];

/// The host's own proxy.
pub struct Upstream {
    /// `HOST:PORT`.
    pub address: String,
    pub authorization: Option<String>,
}

/// Gives the proxy through which the host reaches a URL, if it uses one. The flag is set for zester's own download.
pub type Route = Box<dyn Fn(&str, bool) -> Result<Option<Upstream>, String> + Send + Sync>;

#[derive(Default)]
struct Lists {
    allowed: BTreeSet<String>,
    refused: BTreeSet<String>,
}

struct Rules {
    lists: Mutex<Lists>,
    pass: String,
    route: Route,
}

/// Dropping it stops it from accepting.
pub struct Proxy {
    rules: Arc<Rules>,
    listener: TcpListener,
}

/// `HOST:PORT` of an `http` or `https` URL, and what follows that.
pub fn destination(url: &str) -> Option<(String, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let usual = [("http", 80), ("https", 443)].into_iter().find(|(known, _)| scheme.ends_with(known))?.1;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let host = authority.rsplit('@').next()?.to_lowercase();
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    Some((if has_port { host } else { format!("{host}:{usual}") }, path))
}

impl Proxy {
    /// A request whose `Proxy-Authorization` is `pass` may go to any host.
    pub fn start(listener: &TcpListener, pass: String, route: Route) -> io::Result<Self> {
        let rules = Arc::new(Rules { lists: Mutex::default(), pass, route });
        let (accepting, shared) = (listener.try_clone()?, rules.clone());
        thread::Builder::new().spawn(move || {
            for client in accepting.incoming().map_while(Result::ok) {
                let rules = shared.clone();
                // Either failure closes the connection, which is how the client learns of it.
                let _ = thread::Builder::new().spawn(move || rules.serve(client));
            }
        })?;
        Ok(Self { rules, listener: listener.try_clone()? })
    }

    /// Each is `HOST:PORT`.
    pub fn allow(&self, destinations: impl IntoIterator<Item = String>) {
        self.rules.lists().allowed.extend(destinations);
    }

    /// The first few since the last call, as `METHOD HOST:PORT`.
    pub fn take_refusals(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.rules.lists().refused)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // It fails only if nothing is listening any more.
        let _ = nix::sys::socket::shutdown(
            std::os::fd::AsRawFd::as_raw_fd(&self.listener),
            nix::sys::socket::Shutdown::Both,
        );
    }
}

fn answer(client: &mut TcpStream, status: &str) -> io::Result<()> {
    write!(client, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let none = Err(io::ErrorKind::AddrNotAvailable.into());
    address
        .to_socket_addrs()?
        .fold(none, |made, next| made.or_else(|_| TcpStream::connect_timeout(&next, CONNECT_TIMEOUT)))
}

impl Rules {
    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.lists.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admits(&self, method: &str, destination: &str, has_pass: bool) -> bool {
        let mut lists = self.lists();
        let is_admitted =
            ["GET", "HEAD", "CONNECT"].contains(&method) && (has_pass || lists.allowed.contains(destination));
        if !is_admitted && lists.refused.len() < MOST_NAMED {
            lists.refused.insert(format!("{method} {destination}"));
        }
        is_admitted
    }

    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let (mut incoming, mut head) = (BufReader::new(client.try_clone()?), Vec::new());
        let mut limited = incoming.by_ref().take(LONGEST_HEAD);
        while limited.read_until(b'\n', &mut head)? > "\r\n".len() {}
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let is_whole = request.parse(&head).is_ok_and(|status| status.is_complete());
        let (method, target) = (request.method.unwrap_or_default(), request.path.unwrap_or_default());
        let is_tunnel = method == "CONNECT";
        // zester's own client tunnels plain HTTP too.
        let scheme = if target.ends_with(":80") { "http" } else { "https" };
        let url = if is_tunnel { format!("{scheme}://{target}") } else { target.to_owned() };
        let Some((destination, path)) = destination(&url).filter(|_| is_whole) else {
            return answer(&mut client, "400 Bad Request");
        };
        let is_pass = |it: &httparse::Header| {
            it.name.eq_ignore_ascii_case("proxy-authorization") && it.value == self.pass.as_bytes()
        };
        let has_pass = request.headers.iter().any(is_pass);
        if !self.admits(method, &destination, has_pass) {
            return answer(&mut client, "403 Not allowed in a rehearsal");
        }
        let reached = (self.route)(&url, has_pass).map_err(io::Error::other).and_then(|upstream| {
            Ok((connect(upstream.as_ref().map_or(&destination, |upstream| &upstream.address))?, upstream))
        });
        let Ok((mut server, upstream)) = reached else { return answer(&mut client, "502 Bad Gateway") };

        if is_tunnel && upstream.is_none() {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        } else {
            let target = if upstream.is_some() {
                target.to_owned()
            } else {
                format!("/{}", path.strip_prefix('/').unwrap_or(path))
            };
            let mut head = format!("{method} {target} HTTP/1.1\r\n").into_bytes();
            for header in request.headers.iter().filter(|it| !DROPPED_HEADERS.contains(&&*it.name.to_lowercase())) {
                head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
            if let Some(authorization) = upstream.and_then(|upstream| upstream.authorization) {
                write!(head, "Proxy-Authorization: {authorization}\r\n")?;
            }
            head.extend_from_slice(if is_tunnel { b"\r\n" } else { b"Connection: close\r\n\r\n" });
            server.write_all(&head)?;
        }
        // After a fetch, whatever else the client sends is dropped: only its first request was looked at.
        let mut outgoing = server.try_clone()?;
        thread::Builder::new().spawn(move || match is_tunnel {
            true => io::copy(&mut incoming, &mut outgoing).and_then(|_| outgoing.shutdown(Shutdown::Write)),
            false => io::copy(&mut incoming, &mut io::sink()).map(drop),
        })?;
        io::copy(&mut server, &mut client).and(client.shutdown(Shutdown::Write))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destination_always_has_its_port() {
        for (url, wanted) in [
            ("http://Mirror.example.test/debian", Some(("mirror.example.test:80", "/debian"))),
            ("https://ana:p@ss@example.test:8443?a=b", Some(("example.test:8443", "?a=b"))),
            ("mirror+https://[::1]/list", Some(("[::1]:443", "/list"))),
            ("file:///srv/repo", None),
        ] {
            assert_eq!(destination(url), wanted.map(|(host, path)| (host.to_owned(), path)));
        }
    }
}
