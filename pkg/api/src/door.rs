//! The listening socket, TLS, and the limits on a connection.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslAcceptor, SslMethod};
use openssl::x509::X509;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_openssl::SslStream;
use zester_config::{ApiSettings, MAX_FILE, Tls};

use crate::Error;

const CONNECTIONS: usize = 1000;
/// For the TLS handshake, and for each request's headers.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_HEADERS: usize = 64 << 10;

pub struct Door {
    listener: std::net::TcpListener,
    tls: Option<SslAcceptor>,
}

fn unusable<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Tls { path: path.display().to_string(), cause: cause.to_string() }
}

fn acceptor(Tls { certificate, key, chain }: &Tls) -> Result<SslAcceptor, Error> {
    let read = |path: &Path| zester_value::file::read(path, MAX_FILE).map_err(unusable(path));
    let certificates = |path: &Path| X509::stack_from_pem(&read(path)?).map_err(unusable(path));
    let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).map_err(io::Error::other)?;
    let mut own = certificates(certificate)?.into_iter();
    let first = own.next().ok_or("it holds no certificate in PEM").map_err(unusable(certificate))?;
    acceptor.set_certificate(&first).map_err(unusable(certificate))?;
    for link in own.chain(chain.as_deref().map(certificates).transpose()?.unwrap_or_default()) {
        acceptor.add_extra_chain_cert(link).map_err(unusable(certificate))?;
    }
    let secret = PKey::private_key_from_pem_passphrase(&read(key)?, b"");
    let secret = secret.map_err(|_| "it holds no unencrypted private key in PEM").map_err(unusable(key))?;
    let fits = acceptor.set_private_key(&secret).and_then(|()| acceptor.check_private_key());
    fits.map_err(|_| "it is not the certificate's key").map_err(unusable(key))?;
    Ok(acceptor.build())
}

impl Door {
    pub fn open(settings: &ApiSettings) -> Result<Self, Error> {
        let (tls, host) = (settings.tls.as_ref().map(acceptor).transpose()?, settings.host.trim_matches(['[', ']']));
        let listener = std::net::TcpListener::bind((host, settings.port));
        Ok(Self {
            listener: listener
                .map_err(|cause| Error::Listen { address: format!("{host} port {}", settings.port), cause })?,
            tls,
        })
    }

    pub(crate) async fn serve(self, router: Router) -> Result<(), Error> {
        self.listener.set_nonblocking(true)?;
        let (listener, places) = (TcpListener::from_std(self.listener)?, Arc::new(Semaphore::new(CONNECTIONS)));
        tracing::info!(port = listener.local_addr()?.port(), tls = self.tls.is_some(), "the API is ready");
        loop {
            let (tcp, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::error!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                    continue;
                }
            };
            let Ok(place) = places.clone().try_acquire_owned() else { continue };
            let (address, tls): (IpAddr, _) = (peer.ip().to_canonical(), self.tls.clone());
            let router = router.clone().layer(Extension(address));
            tokio::spawn(async move {
                if let Err(error) = admit(tcp, tls, router).await {
                    tracing::debug!(%address, cause = ?error.to_string(), "connection closed");
                }
                drop(place);
            });
        }
    }
}

async fn admit(tcp: TcpStream, tls: Option<SslAcceptor>, router: Router) -> io::Result<()> {
    tcp.set_nodelay(true)?;
    let Some(tls) = tls else { return converse(tcp, router).await };
    let mut stream = SslStream::new(Ssl::new(tls.context())?, tcp)?;
    tokio::time::timeout(PATIENCE, Pin::new(&mut stream).accept()).await?.map_err(io::Error::other)?;
    converse(stream, router).await
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) -> io::Result<()> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEADERS).title_case_headers(true);
    http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await.map_err(io::Error::other)
}
