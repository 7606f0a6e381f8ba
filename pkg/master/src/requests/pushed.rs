//! `cp.push`: files from a minion, a piece at a time, into a folder of that minion's own.

use std::fs::OpenOptions;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use nix::fcntl::OFlag;
use zester_wire::server::Request;

use crate::keys::create_private_folder;
use crate::replay::Freshness;
use crate::roster::Minion;
use crate::{Error, Master, Result, lock};

const MAX_PATH_PARTS: usize = 100;

fn refused<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::Refused(cause.into()))
}

/// Each part has to be one plain name. Nothing that a minion sends makes a link, so that keeps it in its folder.
fn relative_path(request: &Request) -> Result<PathBuf> {
    let parts = request.fields.value("path").to_vec().filter(|parts| (1..=MAX_PATH_PARTS).contains(&parts.len()));
    let is_name = |name: &&str| !matches!(*name, "" | "." | "..") && !name.contains(['/', '\0']);
    match parts.and_then(|parts| parts.iter().map(|part| part.as_str().filter(is_name)).collect()) {
        Some(path) => Ok(path),
        None => refused(format!("its path is not a list of up to {MAX_PATH_PARTS} plain names")),
    }
}

impl Master {
    /// False is the only refusal that Salt's minion understands, so the cause goes to the log.
    pub(super) async fn take_piece(self: &Arc<Self>, minion: &Minion, request: &Arc<Request>) -> Result<bool> {
        let stored = match self.freshness(minion, request) {
            Freshness::Stale => return refused("the request is too old"),
            Freshness::Repeated => Ok(()),
            _ => self.on_thread(minion, request, Self::store_piece).await,
        };
        if let Err(error) = &stored {
            lock(&minion.replays).forget(&request.nonce);
            tracing::warn!(minion = %minion.id, "a pushed file is refused: {}", error.to_string().escape_debug());
        }
        Ok(stored.is_ok())
    }

    fn store_piece(&self, request: &Request) -> Result<()> {
        let Some(limit) = self.settings.file_recv else { return refused("`file_recv` is off") };
        let (offset, data): (u64, _) = (request.fields.number("loc")?, request.fields.bytes("data")?);
        let size = request.fields.number("size").unwrap_or(0).max(offset.saturating_add(data.len() as u64));
        if size > limit {
            return refused(format!("it is larger than `file_recv_max_size`, {} MiB", limit >> 20));
        }
        let own = self.settings.cache_dir.join("minions").join(request.id.as_str()).join("files");
        let path = own.join(relative_path(request)?);
        let is_first = offset == 0;
        path.parent().filter(|_| is_first).map(create_private_folder).transpose()?;
        let mut options = OpenOptions::new();
        options.write(true).create(is_first).truncate(is_first).mode(0o600);
        let file = options.custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits()).open(&path);
        let file = file.map_err(Error::file(&path))?;
        if file.metadata()?.len() != offset {
            return refused(format!("a piece of {} does not follow the one before", path.display()));
        }
        // The minion may remove its own copy once it has the answer.
        file.write_all_at(&data, offset).and_then(|()| file.sync_data()).map_err(Error::file(&path))
    }
}
