//! A run's log: the bytes as they are, and each line as a record with a good checksum.
#![expect(clippy::disallowed_methods, reason = "it writes only its own temporary journal")]

use zester_host::undo::{History, Journal, Retention, RevertOptions, kind};
use zester_host::{Session, accounts, files, mounts, packages, process, services, sysctl};

pub fn run(input: &[u8]) {
    let framed = input.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).flat_map(|line| {
        let body = [b"0 ", line].concat();
        [format!("{:08x} ", crc32fast::hash(&body)).into_bytes(), body, b"\n".to_vec()].concat()
    });
    let framed: Vec<u8> = b"zester journal 1\n".iter().copied().chain(framed).collect();
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    for (name, log) in [("1-a", &framed[..]), ("2-b", &framed), ("3-c", input)] {
        std::fs::create_dir(folder.path().join(name)).unwrap();
        std::fs::write(folder.path().join(name).join("log"), log).unwrap();
    }
    std::fs::write(folder.path().join("gone"), [b"zester gone 1\n", input].concat()).unwrap();

    let journal = Journal::new(folder.path(), Retention::default());
    let mounts = [kind::<mounts::MountChange>()];
    let kinds = [accounts::UNDO, files::UNDO, &mounts, packages::UNDO, process::UNDO, services::UNDO, sysctl::UNDO];
    let session = Session::new(Some(journal.clone()), kinds.concat().into_iter().collect(), folder.path().into());
    let (host, topic) = (session.host(), session.host().topic("/"));
    journal.gone();
    for history in journal.runs().unwrap().iter().filter_map(|run| History::read(run).ok()) {
        let about_paths = history.account(host, Some(&topic)).len();
        assert!(about_paths.max(history.not_revertible()) <= history.steps().len());
        _ = (history.status(), history.account(host, None));
        host.built_on(&[history], &RevertOptions::default()).unwrap();
    }
}
