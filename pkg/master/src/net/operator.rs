//! The operator's socket. The kernel says who is at the other end, and a login can change that.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;
use zester_wire::operator::{self, Command, Decoder, Reply, SOCKET_NAME};
use zester_wire::zmtp::Bytes;

use crate::access::Caller;
use crate::bus::{Listener, Watch};
use crate::keys::create_private_folder;
use crate::publisher::MAX_JOB;
use crate::{Error, Master, Result, account, lock};

const CONNECTIONS_OF_A_USER: usize = 64;
/// The most that a user without rights may send, which is room for a login.
const STRANGER_MESSAGE: usize = 16 << 10;
const TOKEN_REVIEW: Duration = Duration::from_secs(1);

pub struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

pub fn serve(master: &Arc<Master>) -> Result<SocketFile> {
    let folder = &master.settings.sock_dir;
    let is_open = master.settings.access.admits_other_users();
    is_open.then(|| account::open_way_to(folder)).transpose()?;
    create_private_folder(folder)?;
    is_open.then(|| account::open_for_passing(folder)).transpose()?;
    let path = folder.join(SOCKET_NAME);
    if operator::with_socket_path(folder, std::os::unix::net::UnixStream::connect).is_ok() {
        return Err(Error::file(&path)("another master is listening on it"));
    }
    _ = fs::remove_file(&path);
    let listener = operator::with_socket_path(folder, UnixListener::bind).map_err(Error::file(&path))?;
    fs::set_permissions(&path, Permissions::from_mode(if is_open { 0o666 } else { 0o600 }))
        .map_err(Error::file(&path))?;
    master.resume_rollouts()?;
    let master = master.clone();
    tokio::spawn(async move {
        // Each of a user's connections holds a clone.
        let mut seats = HashMap::<u32, Arc<()>>::new();
        loop {
            match listener.accept().await.and_then(|(socket, _)| Ok((socket.peer_cred()?.uid(), socket))) {
                Ok((uid, socket)) => {
                    seats.retain(|_, seat| Arc::strong_count(seat) > 1);
                    tokio::spawn(converse(master.clone(), socket, uid, seats.entry(uid).or_default().clone()));
                }
                Err(error) => super::pause_after(&error).await,
            }
        }
    });
    Ok(SocketFile(path))
}

async fn converse(master: Arc<Master>, mut socket: UnixStream, uid: u32, seat: Arc<()>) -> Result<()> {
    let is_root_or_own = uid == 0 || uid == nix::unistd::geteuid().as_raw();
    if !is_root_or_own && Arc::strong_count(&seat) > CONNECTIONS_OF_A_USER + 1 {
        let refusal = Reply::Busy(format!("one user may have {CONNECTIONS_OF_A_USER} connections to the master"));
        return Ok(socket.try_write(&operator::encode(&refusal)?).map(drop)?);
    }
    // The file's mode says the same, but it can be changed.
    if !is_root_or_own && !master.settings.access.admits_other_users() {
        tracing::warn!(uid, "another user was turned away from the operator's socket");
        return turn_away(&master, socket, "permission denied: run this as root or as the master's user".into()).await;
    }
    let peer = master.blocking(move |master| Ok(master.access.local(uid))).await?;
    let ((listener, outbox), (reader, writer)) = (master.bus.listen(), socket.split());
    tokio::select! {
        outcome = read_commands(&master, reader, &listener, peer) => outcome,
        outcome = write_replies(writer, outbox, &listener) => outcome,
        () = listener.overflow.notified() => {
            tracing::warn!("an operator's command is dropped: it does not read what it asked for");
            Ok(())
        }
    }
}

/// Waits for the command to hang up, or it would report a lost connection in place of the `cause`.
async fn turn_away(master: &Master, mut socket: UnixStream, cause: String) -> Result<()> {
    socket.write_all(&operator::encode(&Reply::Failed(cause))?).await?;
    timeout(master.settings.handshake_timeout, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await??;
    Ok(())
}

async fn read_commands(
    master: &Arc<Master>,
    mut reader: ReadHalf<'_>,
    listener: &Arc<Listener>,
    peer: Caller,
) -> Result<()> {
    let (mut decoder, mut buffer, mut caller) = (Decoder::default(), vec![0; 16 << 10], peer.clone());
    loop {
        while let Some(command) = decoder.take()? {
            listener.reply(&answer(master, command, &peer, &mut caller, listener).await.unwrap_or_else(Reply::from));
        }
        let limit = if caller.has_rights() { MAX_JOB } else { STRANGER_MESSAGE };
        if decoder.announced() > limit {
            listener.reply(&Error::from(zester_wire::Error::TooLarge { size: decoder.announced(), limit }).into());
            // The sender reads no reply until it has written all.
            return Ok(tokio::io::copy(&mut reader, &mut tokio::io::sink()).await.map(drop)?);
        }
        let is_users_stream = !caller.is_owner() && !matches!(*lock(&listener.watch), Watch::None);
        match timeout(if is_users_stream { TOKEN_REVIEW } else { Duration::MAX }, reader.read(&mut buffer)).await {
            Ok(length) => match length? {
                0 => return Ok(()),
                length => decoder.feed(&buffer[..length]),
            },
            Err(_) => {
                let watcher = caller.clone();
                if master.blocking(move |master| Ok(master.has_lapsed(&watcher))).await? {
                    return Ok(());
                }
            }
        }
    }
}

/// `peer` opened the connection, and `caller` is who it acts as now.
async fn answer(
    master: &Arc<Master>,
    command: Command,
    peer: &Caller,
    caller: &mut Caller,
    listener: &Arc<Listener>,
) -> Result<Reply> {
    if let Command::SignOn(credentials) = command {
        let (user, login) = master.sign_on(peer, credentials).await?;
        (*caller, *lock(&listener.watch)) = (user, Watch::None);
        lock(&listener.jobs).clear();
        return Ok(Reply::Login(login));
    }
    let (master, listener, mut acting) = (master.clone(), listener.clone(), caller.clone());
    let obey = move || (master.obey(command, &mut acting, &listener), acting);
    let reply;
    (reply, *caller) = tokio::task::spawn_blocking(obey).await?;
    reply
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        match error {
            Error::Denied(cause) => Self::Denied(cause),
            Error::Busy(cause) => Self::Busy(cause),
            other => Self::Failed(other.to_string()),
        }
    }
}

async fn write_replies(
    mut writer: WriteHalf<'_>,
    mut outbox: UnboundedReceiver<Bytes>,
    listener: &Listener,
) -> Result<()> {
    let mut messages = Vec::new();
    while outbox.recv_many(&mut messages, 64).await > 0 {
        let bytes = std::mem::take(&mut messages).concat();
        writer.write_all(&bytes).await?;
        listener.has_written(bytes.len());
    }
    Ok(())
}
