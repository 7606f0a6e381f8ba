//! Which proxy a URL goes through. The environment is read as curl and Python read it.

use std::net::IpAddr;

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};
use zester_pattern::{Cidr, glob};

/// The proxy that the settings name.
#[derive(Clone, Default)]
pub struct Proxying {
    /// `HOST:PORT`. Without one, the environment's applies.
    pub address: Option<String>,
    pub credentials: Option<(String, String)>,
    /// Hosts that are reached directly.
    pub exempt: Vec<String>,
}

/// The lower-case name comes first, and can switch the other off by being empty.
fn variable(name: &str) -> Option<String> {
    let [lower, upper] = [name, &name.to_uppercase()].map(crate::process::environment::variable);
    lower.or(upper).filter(|value| !value.trim().is_empty())
}

fn percent_encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

/// The value of an `Authorization` header.
pub fn basic_authorization(user_and_password: &[u8]) -> String {
    format!("Basic {}", base64::Engine::encode(&base64::prelude::BASE64_STANDARD, user_and_password))
}

/// The `HOST:PORT` of the proxy at a URL, and the authorization that it takes.
pub fn proxy_at(url: &str) -> Result<(String, Option<String>), &'static str> {
    let proxy = Proxy::new(url).ok().filter(|proxy| proxy.protocol() == ProxyProtocol::Http);
    let proxy = proxy.ok_or("only a proxy with an http:// URL can be used")?;
    let credentials = super::split_credentials(url).1.map(|given| basic_authorization(&super::percent_decoded(given)));
    Ok((format!("{}:{}", proxy.host(), proxy.port()), credentials))
}

impl Proxying {
    /// The URL of the proxy that a URL goes through.
    pub fn proxy_for(&self, url: &str) -> Result<Option<String>, &'static str> {
        Ok(self.choose(&url.parse().map_err(|_| "the URL is invalid")?)?.map(|proxy| proxy.uri().to_string()))
    }

    pub(super) fn choose(&self, uri: &Uri) -> Result<Option<Proxy>, &'static str> {
        let (url, more_exempt) = match (&self.address, &self.credentials) {
            (Some(address), Some((user, password))) => {
                (Some(format!("http://{}:{}@{address}", percent_encoded(user), percent_encoded(password))), None)
            }
            (Some(address), None) => (Some(format!("http://{address}")), None),
            (None, _) => {
                let own = variable(&format!("{}_proxy", uri.scheme_str().unwrap_or("http")));
                (own.or_else(|| variable("all_proxy")), variable("no_proxy"))
            }
        };
        let mut exempt = self.exempt.iter().chain(&more_exempt).flat_map(|list| list.split([',', ' ', '\t']));
        let Some(url) = url.filter(|_| !exempt.any(|entry| covers(entry, uri))) else { return Ok(None) };
        let proxy = Proxy::new(url.trim()).map_err(|_| "the proxy setting is invalid")?;
        match proxy.protocol() {
            ProxyProtocol::Http | ProxyProtocol::Https => Ok(Some(proxy)),
            _ => Err("zester does not support SOCKS proxies"),
        }
    }
}

/// An entry is a domain with all below it, an address, a network or a glob, and may name a port.
fn covers(entry: &str, uri: &Uri) -> bool {
    let plain = |host: &str| host.trim_matches(['[', ']', '.']).to_lowercase();
    let host = plain(uri.host().unwrap_or_default());
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    let entry = match entry.parse::<Cidr>() {
        Ok(_) => plain(entry),
        Err(_) => plain(entry.strip_suffix(&format!(":{port}")).unwrap_or(entry)),
    };
    match (host.parse::<IpAddr>(), entry.parse::<Cidr>()) {
        (Ok(address), Ok(network)) => network.contains(address),
        (Ok(_), Err(_)) => glob::matches(&entry, &host),
        _ => !entry.is_empty() && (glob::matches(&entry, &host) || host.ends_with(&format!(".{entry}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exemption_covers_subdomains_networks_and_its_own_port() {
        for (entry, url, wanted) in [
            ("example.test", "http://files.Example.test/", true),
            (".example.test", "http://example.test/", true),
            ("example.test", "http://badexample.test/", false),
            ("example.test:443", "https://example.test/", true),
            ("example.test:443", "http://example.test/", false),
            ("10.0.0.0/8", "http://10.1.2.3/", true),
            ("2.3", "http://10.1.2.3/", false),
            ("::1", "http://[::1]:8080/", true),
            ("*", "http://example.test/", true),
            ("", "http://example.test/", false),
        ] {
            assert_eq!(covers(entry, &url.parse().unwrap()), wanted, "{entry} {url}");
        }
    }
}
