//! The master's sockets, with a task for each connection.

mod gate;
mod http;
mod operator;
mod publish_port;
mod request_port;

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

pub use gate::Gate;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use zester_config::MasterSettings;

use crate::metrics::Counter;
use crate::{Error, Master, Result};

/// A whole fleet connects at once after a restart. The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: u32 = 16_384;

pub struct Ports {
    pub publish: TcpListener,
    request: TcpListener,
    metrics: Option<TcpListener>,
}

impl Ports {
    pub fn bind(settings: &MasterSettings) -> Result<Self> {
        let host = settings.interface.trim_matches(['[', ']']);
        let on = |port| listen((host, port), format!("{host} port {port}"));
        let metrics = settings.metrics_address.as_ref().map(|address| listen(address, address.clone()));
        Ok(Self { publish: on(settings.publish_port)?, request: on(settings.ret_port)?, metrics: metrics.transpose()? })
    }
}

fn listen(address: impl ToSocketAddrs, name: String) -> Result<TcpListener> {
    let bind = || {
        let address = address.to_socket_addrs()?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().map_err(|cause| Error::Listen { address: name, cause })
}

/// The operator's socket is removed when the result is dropped.
pub fn serve(master: &Arc<Master>, ports: Ports) -> Result<impl Sized + use<>> {
    let socket = operator::serve(master)?;
    let (ret_port, publish_port) = (ports.request.local_addr()?.port(), master.settings.publish_port);
    let metrics_port = ports.metrics.as_ref().map(TcpListener::local_addr).transpose()?.map(|address| address.port());
    tokio::spawn(accept(master.clone(), ports.request, request_port::serve));
    tokio::spawn(accept(master.clone(), ports.publish, publish_port::serve));
    if let Some(listener) = ports.metrics {
        tokio::spawn(accept(master.clone(), listener, http::serve));
    }
    tracing::info!(ret_port, publish_port, metrics_port, minions = master.roster.count(), "the master is ready");
    Ok(socket)
}

async fn accept<F>(master: Arc<Master>, listener: TcpListener, serve: fn(Arc<Master>, TcpStream, IpAddr) -> F)
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    loop {
        let (tcp, address) = match listener.accept().await {
            Ok((tcp, peer)) => (tcp, peer.ip().to_canonical()),
            Err(error) => {
                pause_after(&error).await;
                continue;
            }
        };
        let Some(pass) = master.gate.admit(address, master.roster.count()) else {
            tracing::debug!(%address, "too many connections");
            master.metrics.add(Counter::RefusedConnections);
            continue;
        };
        let connection = serve(master.clone(), tcp, address);
        tokio::spawn(async move {
            if let Err(error) = connection.await {
                tracing::debug!(%address, cause = ?error.to_string(), "connection closed");
            }
            drop(pass);
        });
    }
}

/// Out of files, `accept` fails at once and for as long as that lasts.
async fn pause_after(error: &io::Error) {
    tracing::error!("cannot accept a connection: {error}");
    tokio::time::sleep(Duration::from_millis(200)).await;
}
