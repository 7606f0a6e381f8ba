use std::collections::BTreeSet;

use zester_value::{Dict, Value, dict};
use zester_wire::{Call, Jid, Job, JobReturn, MinionId, Targeting};

use super::*;
use crate::store::{self, Data, NewJob};

const FIRST: &str = "20240131100000000001";
const SECOND: &str = "20240131110000000002";

fn id(name: &str) -> MinionId {
    name.parse().unwrap()
}

fn jid(text: &str) -> Jid {
    text.parse().unwrap()
}

/// Two state runs on two minions. The second changes `web1` alone.
fn fill(store: &Store) {
    let (store, minions) = (store::Store::Embedded(store.clone()), vec![id("web1"), id("web2")]);
    for name in [FIRST, SECOND] {
        let (calls, target) = (vec![Call::new("state.apply", vec!["site".into()])], Targeting::new("web*", "glob"));
        let job = Job::new(jid(name), calls, target, "ana".into(), Dict::new());
        store.add_job(NewJob { job: job.clone(), minions: minions.clone(), changing: Some(minions.clone()) });
        for minion in minions.clone() {
            let (changed, value) = (name == FIRST || minion == id("web1"), Value::from(&minion));
            let answer = JobReturn { jid: jid(name), minion, value, retcode: 2, success: false, outputter: None };
            store.add_return(job.clone(), &answer, changed, true);
        }
    }
    store.keep(Data::Grains, id("web1"), &dict! { "os" => "Debian" }.into());
}

fn assert_is_filled(store: &Store) {
    let snapshot = store::Snapshot::Embedded(store.snapshot().unwrap());
    let record = snapshot.job(&jid(SECOND)).unwrap().unwrap();
    assert_eq!((&*record.job.calls[0].function, &*record.job.user, record.minions.len()), ("state.apply", "ana", 2));
    let returns = snapshot.returns(&jid(FIRST)).unwrap();
    assert_eq!((returns.len(), &returns[1].value, returns[1].retcode), (2, &"web2".into(), 2));
    let latest = |name| snapshot.latest_change(&BTreeSet::from([id(name)])).unwrap().map(|record| record.job.jid);
    assert_eq!(["web1", "web2", "db1"].map(latest), [Some(jid(SECOND)), Some(jid(FIRST)), None]);
    assert_eq!(
        snapshot.data(Data::Grains, &[id("web1")]).next().unwrap().unwrap(),
        Some(dict! { "os" => "Debian" }.into())
    );
    assert!(snapshot.session_secret().is_ok());
}

fn filled() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("cache.redb")).unwrap();
    fill(&store);
    (folder, store)
}

#[test]
fn what_is_written_can_be_read() {
    assert_is_filled(&filled().1);
}

#[test]
fn a_database_of_format_1_is_still_read() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let fixture: &[u8] = include_bytes!("../../../fixtures/cache-format-1.redb.gz");
    std::io::copy(&mut flate2::read::GzDecoder::new(fixture), &mut file).unwrap();
    assert_is_filled(&Store::open(file.path()).unwrap());
}

#[test]
fn a_database_of_a_later_format_is_refused() {
    let (folder, store) = filled();
    let transaction = store.handle.database().unwrap().begin_write().unwrap();
    transaction.open_table(META).unwrap().insert("format", "99").unwrap();
    transaction.commit().unwrap();
    store.close().unwrap();
    let error = Store::open(&folder.path().join("cache.redb")).err().unwrap();
    assert!(error.to_string().contains("its format is 99"), "{error}");
}

#[test]
fn a_damaged_database_is_kept_aside_and_an_empty_one_takes_its_place() {
    let (folder, store) = filled();
    store.close().unwrap();
    let whole = std::fs::read(folder.path().join("cache.redb")).unwrap();
    let mut zeroed = whole.clone();
    let has_job = |page: &&mut [u8]| page.windows(11).any(|bytes| bytes == b"state.apply");
    zeroed.chunks_mut(4096).filter(has_job).for_each(|page| page.fill(0));
    let headless = [&[0; 4096], &whole[4096..]].concat();
    for damaged in [&zeroed[..], &headless, &whole[..whole.len() / 2], &whole[..100], b"notes\n"] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cache.redb");
        std::fs::write(&path, damaged).unwrap();
        let store = Store::open(&path).unwrap();
        assert!(store.snapshot().unwrap().jobs().unwrap().is_empty());
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
        fill(&store);
        assert_is_filled(&store);
    }
}

#[test]
fn the_writer_outlives_a_panic() {
    let (_folder, store) = filled();
    assert_is_filled(&store);
    let error = store.write(|_| unreachable!("as on a damaged page")).wait().unwrap_err();
    assert!(error.to_string().contains("cache.redb"), "{error}");
    assert!(store.keep(Data::Mine, id("web1"), vec![0x80]).wait().unwrap());
    assert_is_filled(&store);
}

#[test]
fn pruning_removes_all_of_an_old_job_and_nothing_of_a_newer_one() {
    let (_folder, store) = filled();
    store.prune(&jid(SECOND)).unwrap();
    let snapshot = store.snapshot().unwrap();
    assert_eq!(snapshot.jobs().unwrap().len(), 1);
    assert_eq!([FIRST, SECOND].map(|name| snapshot.returns(&jid(name)).unwrap().len()), [0, 2]);
    assert!(snapshot.latest_change(&BTreeSet::from([id("web2")])).unwrap().is_none());
}
