//! Just enough HTTP for Prometheus to fetch `/metrics`.

use std::net::IpAddr;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::{Master, Result};

const MAX_HEAD: u64 = 16 << 10;

pub async fn serve(master: Arc<Master>, mut tcp: TcpStream, _: IpAddr) -> Result<()> {
    timeout(master.settings.handshake_timeout, answer(&master, &mut tcp)).await?
}

async fn answer(master: &Master, tcp: &mut TcpStream) -> Result<()> {
    let mut head = BufReader::new((&mut *tcp).take(MAX_HEAD)).lines();
    let request = head.next_line().await?.unwrap_or_default();
    while head.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let (status, body) = match request.split([' ', '?']).collect::<Vec<_>>()[..] {
        ["GET", "/metrics", ..] => ("200 OK", master.metrics_page()),
        _ => ("404 Not Found", "Only GET /metrics is served.\n".into()),
    };
    let headers =
        format!("Content-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\nConnection: close", body.len());
    Ok(tcp.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes()).await?)
}
