//! `sslmode` and the certificates, with libpq's meanings and defaults.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::config::SslMode;

use crate::lock;

/// Making a connector costs tens of milliseconds, and an outage has two tries each second.
const CONNECTOR_LIFE: Duration = Duration::from_secs(60);
/// As `sslrootcert`, the authorities that the host trusts.
const SYSTEM: &str = "system";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Default)]
pub struct Tls {
    mode: Option<Mode>,
    root: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    latest: Mutex<Option<(Instant, MakeTlsConnector)>>,
}

/// The file that was named, or else the one in `~/.postgresql` if that exists.
fn named_or_usual(named: Option<&PathBuf>, usual: &str) -> Option<PathBuf> {
    named.cloned().or_else(|| Some(std::env::home_dir()?.join(".postgresql").join(usual)).filter(|path| path.exists()))
}

impl Tls {
    /// Whether the parameter is one of TLS.
    pub fn set(&mut self, name: &str, value: &str) -> Result<bool, String> {
        match (name, value) {
            ("sslmode", "disable") => self.mode = Some(Mode::Disable),
            ("sslmode", "allow") => self.mode = Some(Mode::Allow),
            ("sslmode", "prefer") => self.mode = Some(Mode::Prefer),
            ("sslmode", "require") => self.mode = Some(Mode::Require),
            ("sslmode", "verify-ca") => self.mode = Some(Mode::VerifyCa),
            ("sslmode", "verify-full") => self.mode = Some(Mode::VerifyFull),
            ("sslmode", _) => {
                return Err(
                    "has an sslmode other than disable, allow, prefer, require, verify-ca and verify-full".into()
                );
            }
            ("sslrootcert", _) => self.root = Some(value.into()),
            ("sslcert", _) => self.certificate = Some(value.into()),
            ("sslkey", _) => self.key = Some(value.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn checked(self) -> Result<Self, String> {
        if self.trusts_system() && self.mode() != Mode::VerifyFull {
            return Err("has sslrootcert=system, which needs sslmode=verify-full".into());
        }
        Ok(self)
    }

    fn trusts_system(&self) -> bool {
        self.root.as_ref().is_some_and(|root| root.as_os_str() == SYSTEM)
    }

    fn mode(&self) -> Mode {
        self.mode.unwrap_or(if self.trusts_system() { Mode::VerifyFull } else { Mode::Prefer })
    }

    /// The way to try first, and the one for when the server turns that down.
    pub fn attempts(&self) -> (SslMode, Option<SslMode>) {
        match self.mode() {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            _ => (SslMode::Require, None),
        }
    }

    /// The files are read again now and then, so a renewed certificate needs no restart.
    pub fn connector(&self) -> Result<MakeTlsConnector, String> {
        let mut latest = lock(&self.latest);
        match latest.as_ref().filter(|(made, _)| made.elapsed() < CONNECTOR_LIFE) {
            Some((_, connector)) => Ok(connector.clone()),
            None => Ok(latest.insert((Instant::now(), self.new_connector()?)).1.clone()),
        }
    }

    fn new_connector(&self) -> Result<MakeTlsConnector, String> {
        let failed = |error: ErrorStack| error.to_string();
        let unusable = |path: &PathBuf, error: ErrorStack| {
            let cause = std::fs::File::open(path).map_or_else(|error| error.to_string(), |_| error.to_string());
            format!("cannot use {}: {cause}", path.display())
        };
        let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(failed)?;
        builder.set_min_proto_version(Some(SslVersion::TLS1_2)).map_err(failed)?;
        postgres_openssl::set_postgresql_alpn(&mut builder).map_err(failed)?;
        match named_or_usual(self.root.as_ref(), "root.crt") {
            _ if self.trusts_system() => {
                // A release's own OpenSSL does not know where this system keeps them.
                if let Some(bundle) = openssl_probe::probe().cert_file {
                    builder.set_ca_file(&bundle).map_err(|error| unusable(&bundle, error))?;
                }
            }
            Some(root) => {
                builder.set_cert_store(X509StoreBuilder::new().map_err(failed)?.build());
                builder.set_ca_file(&root).map_err(|error| unusable(&root, error))?;
            }
            None if self.mode() >= Mode::VerifyCa => {
                return Err("this sslmode needs an authority: give sslrootcert=FILE or sslrootcert=system".into());
            }
            None => builder.set_verify(SslVerifyMode::NONE),
        }
        if let Some(certificate) = named_or_usual(self.certificate.as_ref(), "postgresql.crt") {
            let key = named_or_usual(self.key.as_ref(), "postgresql.key").ok_or("sslcert needs an sslkey")?;
            builder.set_certificate_chain_file(&certificate).map_err(|error| unusable(&certificate, error))?;
            builder.set_private_key_file(&key, SslFiletype::PEM).map_err(|error| unusable(&key, error))?;
        }
        let (mut connector, checks_name) = (MakeTlsConnector::new(builder.build()), self.mode() == Mode::VerifyFull);
        connector.set_callback(move |connection, host| {
            connection.set_verify_hostname(checks_name);
            // A socket has no host's name.
            connection.set_use_server_name_indication(!host.is_empty());
            Ok(())
        });
        Ok(connector)
    }
}
