//! Downloads over HTTP and HTTPS, with the system's OpenSSL and certificates.

mod exchange;
mod proxy;
mod redirect;

use std::io::{self, Read};
use std::time::Duration;

use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig, TlsConfigBuilder, TlsProvider};
use ureq::typestate::AgentScope;
use ureq::{Agent, Body, config::ConfigBuilder};

use crate::files::Staged;
use crate::{Error, IoContext, Result};
pub use exchange::{Message, Reply};
pub use proxy::{Proxying, basic_authorization, proxy_at};

/// The disk's free room is measured again after this many bytes.
const STRIDE: u64 = 256 << 10;
const MOST_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a server may stay silent. A download that keeps moving may take any time.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Request<'a> {
    /// A `user:password@` part becomes basic authentication, and never appears in an error.
    pub url: &'a str,
    pub verify_certificate: bool,
    pub proxying: Proxying,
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

    /// Stops at `most` bytes, or before the disk is full.
    pub fn download(&self, into: &mut Staged, most: u64) -> Result<Answer> {
        let mut response = self.send("GET")?;
        if response.status() == 304 {
            return Ok(Answer::NotModified);
        }
        let etag = response.headers().get("etag").and_then(|etag| etag.to_str().ok()).map(str::to_owned);
        let check = |into: &Staged, more: u64, whole: u64| {
            if whole > most {
                return Err(self.failure(format_args!("it is larger than the limit of {} MiB", most >> 20)));
            }
            let fits = into.room().and_then(|room| room.check_with_reserve(more, whole));
            fits.on("write in", into.path().parent().unwrap_or(into.path())).map_err(|cause| self.failure(cause))
        };
        let announced = response.body().content_length().unwrap_or(0);
        check(into, announced, announced)?;
        let (mut body, mut piece, mut whole) = (response.body_mut().as_reader(), Vec::new(), 0);
        while body.by_ref().take(STRIDE).read_to_end(&mut piece).map_err(|cause| self.failure(cause))? > 0 {
            whole += piece.len() as u64;
            check(into, piece.len() as u64, whole)?;
            io::Write::write_all(into, &piece).map_err(|cause| self.failure(cause))?;
            piece.clear();
        }
        Ok(Answer::Content { etag })
    }

    fn send(&self, method: &str) -> Result<Response<Body>> {
        let (url, mut credentials) = split_credentials(self.url);
        let mut uri: Uri = url.replace(' ', "%20").parse().map_err(|cause| self.failure(cause))?;
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send_to(&uri, method, credentials)?;
            if !response.status().is_redirection() || response.status() == 304 {
                return Ok(response);
            }
            let location = response.headers().get("location").and_then(|location| location.to_str().ok());
            let next = location.and_then(|location| redirect::target(&uri, location));
            let next = next.ok_or_else(|| self.failure("it redirects to no valid http:// or https:// URL"))?;
            credentials = credentials.filter(|_| redirect::keeps_credentials(&uri, &next));
            uri = next;
        }
        Err(self.failure(format_args!("it redirects more than {MOST_REDIRECTS} times")))
    }

    fn send_to(&self, uri: &Uri, method: &str, credentials: Option<&str>) -> Result<Response<Body>> {
        let mut request = ureq::http::Request::builder().method(method).uri(uri);
        if let Some(credentials) = credentials {
            request = request.header("authorization", basic_authorization(&percent_decoded(credentials)));
        }
        if let Some(etag) = &self.etag {
            request = request.header("if-none-match", etag);
        }
        let request = request.body(()).map_err(|cause| self.failure(cause))?;
        let config = self.config(uri, self.tls()).map_err(|cause| self.failure(cause))?;
        config.build().new_agent().run(request).map_err(|cause| self.failure(cause))
    }

    fn tls(&self) -> TlsConfigBuilder {
        TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(RootCerts::PlatformVerifier)
            .disable_verification(!self.verify_certificate)
    }

    fn config(&self, uri: &Uri, tls: TlsConfigBuilder) -> std::result::Result<ConfigBuilder<AgentScope>, &'static str> {
        Ok(Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("zester/", env!("CARGO_PKG_VERSION")))
            .max_redirects(0)
            .proxy(self.proxying.choose(uri)?)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT)))
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        // Python's name for it, which people search for.
        let is_untrusted = cause.to_string().contains("certificate verify failed");
        let name = if is_untrusted { "[SSL: CERTIFICATE_VERIFY_FAILED] " } else { "" };
        Error::Refused(format!("cannot download {}: {name}{cause}", redacted(self.url)))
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

pub(crate) fn percent_decoded(text: &str) -> Vec<u8> {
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
