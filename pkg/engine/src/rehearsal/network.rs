//! What a rehearsal may reach, and by which way.

use std::net::{SocketAddr, TcpListener};

use zester_host::http::{basic_authorization, proxy_at};
use zester_sandbox::proxy::{Proxy, Route, Upstream, destination};
use zester_state::prelude::*;

pub const PROXY_USER: &str = "zester";
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

pub fn destinations(urls: impl IntoIterator<Item = String>) -> Vec<String> {
    urls.into_iter().filter_map(|url| Some(destination(&url)?.0)).collect()
}

/// Each is `HOST:PORT`.
pub fn allowed(cx: &Context) -> Vec<String> {
    let named =
        cx.settings.safety.rehearse_hosts.iter().flat_map(|host| [format!("http://{host}"), format!("https://{host}")]);
    destinations(named.chain(cx.host.package_source_urls()))
}

/// The loopback is the rehearsal's own, for the servers that the tree starts, unless packages come from the host's.
pub fn environment(proxy: SocketAddr, allowed: &[String]) -> Vec<(String, String)> {
    let is_outside = |name: &str| allowed.iter().any(|it| it.replace(['[', ']'], "").starts_with(&format!("{name}:")));
    let own: Vec<_> = LOOPBACK.into_iter().filter(|name| !is_outside(name)).collect();
    let url = format!("http://{proxy}");
    let variables =
        [("http_proxy", url.clone()), ("https_proxy", url), ("all_proxy", String::new()), ("no_proxy", own.join(","))];
    let both_cases = variables
        .into_iter()
        .flat_map(|(name, value)| [(name.to_uppercase(), value.clone()), (name.to_owned(), value)]);
    both_cases.chain([(zester_host::rehearsal::VARIABLE.to_owned(), "1".to_owned())]).collect()
}

/// Also gives the password with which zester's own downloads reach any host.
pub fn start_proxy(cx: &Context, listener: &TcpListener) -> Result<(Proxy, String)> {
    let mut random = [0; 16];
    openssl::rand::rand_bytes(&mut random)?;
    let password = format!("{:x}", u128::from_le_bytes(random));
    let (of_settings, of_apt) = (zester_kit::source::proxying(cx), cx.host.apt_proxy());
    let route: Route = Box::new(move |url, is_own| {
        let proxy = match of_apt.clone().filter(|_| !is_own) {
            None => of_settings.proxy_for(url)?,
            of_apt => of_apt,
        };
        let upstream = proxy.as_deref().map(proxy_at).transpose()?;
        Ok(upstream.map(|(address, authorization)| Upstream { address, authorization }))
    });
    let pass = basic_authorization(format!("{PROXY_USER}:{password}").as_bytes());
    Ok((Proxy::start(listener, pass, route)?, password))
}
