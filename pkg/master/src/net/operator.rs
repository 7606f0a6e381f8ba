//! The operator's socket. Whoever can open it commands the fleet.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;
use zester_wire::operator::{self, Command, Decoder, Notice, Presence, Reply, SOCKET_NAME};
use zester_wire::zmtp::Bytes;

use crate::bus::Listener;
use crate::keys::create_private_folder;
use crate::publisher::MAX_JOB;
use crate::store::Data;
use crate::targeting::Unknown;
use crate::{Error, Master, Result, lock};

pub struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

pub fn serve(master: &Arc<Master>) -> Result<SocketFile> {
    let folder = &master.settings.sock_dir;
    create_private_folder(folder)?;
    let path = folder.join(SOCKET_NAME);
    if operator::with_socket_path(folder, std::os::unix::net::UnixStream::connect).is_ok() {
        return Err(Error::file(&path)("another master is listening on it"));
    }
    _ = fs::remove_file(&path);
    let listener = operator::with_socket_path(folder, UnixListener::bind).map_err(Error::file(&path))?;
    fs::set_permissions(&path, Permissions::from_mode(0o600)).map_err(Error::file(&path))?;
    let master = master.clone();
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((socket, _)) => drop(tokio::spawn(converse(master.clone(), socket))),
                Err(error) => super::pause_after(&error).await,
            }
        }
    });
    Ok(SocketFile(path))
}

async fn converse(master: Arc<Master>, mut socket: UnixStream) -> Result<()> {
    // The file's mode says the same, but it can be changed.
    let uid = socket.peer_cred()?.uid();
    if uid != 0 && uid != nix::unistd::geteuid().as_raw() {
        tracing::warn!(uid, "another user was turned away from the operator's socket");
        return turn_away(&master, socket, "permission denied: run this as root or as the master's user".into()).await;
    }
    let ((listener, outbox), (reader, writer)) = (master.bus.listen(), socket.split());
    tokio::select! {
        outcome = read_commands(&master, reader, &listener) => outcome,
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

async fn read_commands(master: &Arc<Master>, mut reader: ReadHalf<'_>, listener: &Arc<Listener>) -> Result<()> {
    let (mut decoder, mut buffer) = (Decoder::default(), vec![0; 16 << 10]);
    loop {
        while let Some(command) = decoder.take()? {
            let asker = listener.clone();
            let reply = master.blocking(move |master| master.obey(command, &asker)).await;
            listener.reply(&reply.unwrap_or_else(|error| Reply::Failed(error.to_string())));
        }
        if decoder.announced() > MAX_JOB {
            let error = zester_wire::Error::TooLarge { size: decoder.announced(), limit: MAX_JOB };
            listener.reply(&Reply::Failed(error.to_string()));
            // The sender reads no reply until it has written all.
            return Ok(tokio::io::copy(&mut reader, &mut tokio::io::sink()).await.map(drop)?);
        }
        match reader.read(&mut buffer).await? {
            0 => return Ok(()),
            length => decoder.feed(&buffer[..length]),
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

impl Master {
    fn obey(&self, command: Command, operator: &Listener) -> Result<Reply> {
        let may_rotate = !matches!(command, Command::KeysChanged { rotate: false });
        self.refresh_roster(may_rotate && self.settings.rotate_aes_key)?;
        let ids = |target, unknown| {
            Ok::<_, Error>(self.matching(target, unknown)?.into_iter().map(|minion| minion.id.clone()))
        };
        Ok(match &command {
            Command::Publish(publish) => Reply::Published(self.publish(publish.clone(), operator)?),
            Command::Follow(jid) => {
                lock(&operator.jobs).insert(jid.clone());
                let earlier = self.store.snapshot()?.returns(jid)?;
                earlier.into_iter().for_each(|answer| operator.reply(&Reply::Notice(Notice::Return(answer))));
                Reply::Done
            }
            Command::Preview(target) => Reply::Minions(ids(target, Unknown::DoesNotMatch)?.collect()),
            Command::LatestChange(target) => {
                Reply::Job(self.store.snapshot()?.latest_change(&ids(target, Unknown::Matches)?.collect())?)
            }
            Command::Job(jid) => Reply::Job(self.store.snapshot()?.job(jid)?),
            Command::Returns(jid) => Reply::Returns(self.store.snapshot()?.returns(jid)?),
            Command::Jobs => Reply::Jobs(self.store.snapshot()?.jobs()?),
            Command::Grains(target) => {
                let snapshot = self.store.snapshot()?;
                let known =
                    ids(target, Unknown::Matches)?.map(|id| Ok((id.to_string(), snapshot.data(Data::Grains, &id)?)));
                Reply::Grains(known.collect::<Result<_>>()?)
            }
            Command::Presence => Reply::Presence(self.presence()),
            Command::Events => {
                operator.wants_events.store(true, Relaxed);
                Reply::Done
            }
            Command::KeysChanged { .. } => Reply::Done,
        })
    }

    pub(crate) fn presence(&self) -> Presence {
        let (audience, mut presence) = (self.publisher.audience(&self.gate), Presence::default());
        for minion in self.roster.all() {
            if audience.includes(&minion) { &mut presence.connected } else { &mut presence.absent }
                .push(minion.id.clone());
        }
        presence
    }
}
