//! Downloads over HTTP and HTTPS, with the system's OpenSSL and certificates.

use std::io::{self, Write};
use std::time::Duration;

use base64::Engine;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Proxy};

use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a server may stay silent. A download that keeps moving has no limit.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Request<'a> {
    /// A `user:password@` part becomes basic authentication, and never appears in an error.
    pub url: &'a str,
    pub verify_certificate: bool,
    /// Without it, `https_proxy`, `http_proxy` and `no_proxy` apply.
    pub proxy: Option<String>,
    /// Ask for the content only if it no longer has this tag.
    pub etag: Option<String>,
}

pub enum Answer {
    NotModified,
    Content { etag: Option<String> },
}

impl Request<'_> {
    /// Whether the server has the resource.
    pub fn exists(&self) -> bool {
        self.send("HEAD").is_ok()
    }

    pub fn download(&self, into: &mut impl Write) -> Result<Answer> {
        let mut response = self.send("GET")?;
        if response.status() == 304 {
            return Ok(Answer::NotModified);
        }
        let etag = response.headers().get("etag").and_then(|etag| etag.to_str().ok()).map(str::to_owned);
        io::copy(&mut response.body_mut().as_reader(), into).map_err(|cause| self.failure(cause))?;
        Ok(Answer::Content { etag })
    }

    fn send(&self, method: &str) -> Result<ureq::http::Response<ureq::Body>> {
        let (url, credentials) = split_credentials(self.url);
        let mut request = ureq::http::Request::builder().method(method).uri(url.replace(' ', "%20"));
        if let Some(credentials) = credentials {
            let encoded = base64::prelude::BASE64_STANDARD.encode(percent_decoded(credentials));
            request = request.header("authorization", format!("Basic {encoded}"));
        }
        if let Some(etag) = &self.etag {
            request = request.header("if-none-match", etag);
        }
        let request = request.body(()).map_err(|cause| self.failure(cause))?;
        self.agent()?.run(request).map_err(|cause| self.failure(cause))
    }

    fn agent(&self) -> Result<Agent> {
        let tls = TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(RootCerts::PlatformVerifier)
            .disable_verification(!self.verify_certificate);
        let mut config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("zester/", env!("CARGO_PKG_VERSION")))
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT));
        if let Some(proxy) = &self.proxy {
            config = config.proxy(Some(Proxy::new(proxy).map_err(|_| self.failure("the proxy setting is invalid"))?));
        }
        Ok(config.build().new_agent())
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::Refused(format!("cannot download {}: {cause}", redacted(self.url)))
    }
}

/// The parts of a URL before, within and after its `user:password@`.
fn around_credentials(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let authority = rest.split('/').next()?;
    // A password with a bare `/` makes an invalid URL, which an error must still not show.
    let has_port_or_none = authority.rsplit_once(':').is_none_or(|(_, port)| {
        port.ends_with(']') || (!port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()))
    });
    let at = authority.rfind('@').or_else(|| rest.rfind('@').filter(|_| !has_port_or_none))?;
    Some((scheme, &rest[..at], &rest[at + 1..]))
}

fn split_credentials(url: &str) -> (String, Option<&str>) {
    match around_credentials(url) {
        Some((scheme, credentials, rest)) => (format!("{scheme}://{rest}"), Some(credentials)),
        None => (url.to_owned(), None),
    }
}

/// A URL as it may be shown.
pub fn redacted(url: &str) -> String {
    around_credentials(url).map_or_else(|| url.to_owned(), |(scheme, _, rest)| format!("{scheme}://<redacted>@{rest}"))
}

fn percent_decoded(text: &str) -> Vec<u8> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.split_at_checked(2).and_then(|(code, rest)| Some((u8::from_str_radix(code, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden_whatever_they_hold() {
        for url in ["https://ana:p@ss@example.test/a", "https://token@example.test/a", "https://ana:p/w@example.test/a"]
        {
            assert_eq!(redacted(url), "https://<redacted>@example.test/a");
        }
        assert_eq!(redacted("https://example.test:8443/@scope/a"), "https://example.test:8443/@scope/a");
        assert_eq!(percent_decoded("a%40b%zz%"), b"a@b%zz%");
    }
}
