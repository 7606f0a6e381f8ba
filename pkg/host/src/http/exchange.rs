//! A request of any method, whose answer is kept in memory whatever its status.

use std::error::Error;
use std::time::Duration;

use openssl::pkey::PKey;
use openssl::x509::X509;
use ureq::http::{Response, Uri};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfigBuilder};

use super::{MOST_REDIRECTS, Request, basic_authorization, percent_decoded, redirect, split_credentials};

/// No cause quotes the URL or a header.
type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone)]
pub struct Message {
    pub method: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    /// In PEM: those to trust in place of the system's.
    pub authorities: Option<Vec<u8>>,
    /// In PEM: our own certificate, with its key.
    pub identity: Option<Vec<u8>>,
    pub connect_timeout: Duration,
    pub timeout: Duration,
    pub largest_body: u64,
}

pub struct Reply {
    pub status: u16,
    pub reason: &'static str,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

fn certificates(pem: &[u8]) -> Result<Vec<Certificate<'static>>> {
    let all =
        X509::stack_from_pem(pem).ok().filter(|all| !all.is_empty()).ok_or("a file holds no certificate in PEM")?;
    all.iter().map(|certificate| Ok(Certificate::from_der(&certificate.to_der()?).to_owned())).collect()
}

impl Message {
    fn tls(&self, mut tls: TlsConfigBuilder) -> Result<TlsConfigBuilder> {
        if let Some(pem) = &self.authorities {
            tls = tls.root_certs(RootCerts::new_with_certs(&certificates(pem)?));
        }
        if let Some(pem) = &self.identity {
            let key = PKey::private_key_from_pem_passphrase(pem, b"").map_err(|_| "cert has no plain private key")?;
            let key = PrivateKey::from_pem(&key.private_key_to_pem_pkcs8()?)?;
            tls = tls.client_cert(Some(ClientCert::new_with_certs(&certificates(pem)?, key)));
        }
        Ok(tls)
    }

    /// As browsers do it. Any header could be a token, so none goes to another server.
    fn redirected(&mut self, status: u16, from: &Uri, to: &Uri) {
        if (status == 303 && self.method != "HEAD") || (matches!(status, 301 | 302) && self.method == "POST") {
            (self.method, self.body) = ("GET".into(), None);
            self.headers.retain(|(name, _)| !name.to_lowercase().starts_with("content-"));
        }
        if !redirect::keeps_credentials(from, to) {
            self.headers.retain(|(name, _)| ["user-agent", "accept", "content-type"].contains(&&*name.to_lowercase()));
        }
    }
}

impl Request<'_> {
    /// Follows redirects.
    pub fn exchange(&self, mut message: Message) -> Result<Reply> {
        let (url, credentials) = split_credentials(self.url);
        let authorization = credentials.map(|credentials| basic_authorization(&percent_decoded(credentials)));
        message.headers.extend(authorization.map(|value| ("authorization".into(), value)));
        let mut uri: Uri = url.replace(' ', "%20").parse()?;
        for _ in 0..=MOST_REDIRECTS {
            let mut response = self.deliver(&uri, &message)?;
            let status = response.status();
            let location = response.headers().get("location").and_then(|location| location.to_str().ok());
            let Some(location) = location.filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308)) else {
                let text = |(name, value): (&ureq::http::HeaderName, &ureq::http::HeaderValue)| {
                    (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
                };
                return Ok(Reply {
                    status: status.as_u16(),
                    reason: status.canonical_reason().unwrap_or("Unknown"),
                    headers: response.headers().iter().map(text).collect(),
                    body: response.body_mut().with_config().limit(message.largest_body).read_to_vec()?,
                });
            };
            let next = redirect::target(&uri, location).ok_or("it redirects to no valid http:// or https:// URL")?;
            message.redirected(status.as_u16(), &uri, &next);
            uri = next;
        }
        Err(format!("it redirects more than {MOST_REDIRECTS} times").into())
    }

    fn deliver(&self, uri: &Uri, message: &Message) -> Result<Response<ureq::Body>> {
        let config = self
            .config(uri, message.tls(self.tls())?)?
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .timeout_connect(Some(message.connect_timeout))
            .timeout_per_read(None)
            .timeout_global(Some(message.timeout));
        let (agent, request) = (config.build().new_agent(), ureq::http::Request::builder().method(&*message.method));
        let request =
            message.headers.iter().fold(request.uri(uri), |request, (name, value)| request.header(name, value));
        Ok(match &message.body {
            Some(body) => agent.run(request.body(&body[..])?)?,
            None if ["POST", "PUT", "PATCH"].contains(&&*message.method) => agent.run(request.body("")?)?,
            None => agent.run(request.body(())?)?,
        })
    }
}
