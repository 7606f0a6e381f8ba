//! A family in a crate of its own, as this one is, brings its own kind of undo record.

use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde::{Deserialize, Serialize};
use zester_config::MinionSettings;
use zester_host::undo::{History, Journal, Retention, Reverted, Reverting, Undo, kind};
use zester_state::prelude::*;
use zester_state::{Job, Registry, Setup, Sources, Ticket, Turn};

static DIAL: AtomicU32 = AtomicU32::new(1);

#[derive(Serialize, Deserialize)]
struct Turned {
    from: u32,
}

impl Undo for Turned {
    const KIND: &'static str = "dial";

    fn subject(&self) -> String {
        "the dial".into()
    }

    fn revert(&self, _: &Reverting) -> zester_host::Result<Reverted> {
        DIAL.store(self.from, SeqCst);
        Ok(Reverted::restored("Turned the dial back"))
    }
}

/// Turns the dial.
#[function("dial.turn")]
fn turn(cx: &Scope, to: u32) -> Result<u32> {
    Ok(cx.writer()?.journalled(Turned { from: DIAL.load(SeqCst) }, |_| Ok(DIAL.swap(to, SeqCst)))?)
}

static WITH_KIND: LazyLock<Registry> = LazyLock::new(|| {
    const FAMILY: Family = Family { functions: &[TURN], undo: &[kind::<Turned>()], ..Family::EMPTY };
    Registry::new([&FAMILY].into_iter())
});

static WITHOUT_KIND: LazyLock<Registry> =
    LazyLock::new(|| Registry::new([&Family { functions: &[TURN], ..Family::EMPTY }].into_iter()));

fn job(registry: &'static Registry, journal: &Journal) -> Rc<Job> {
    let files = Rc::new(zester_fileserver::Files::of_roots(Vec::new()));
    let sources = Sources { files, master: None, grains: |_| Dict::new(), pillar: |_| Ok(Dict::new()) };
    let settings = MinionSettings::from_dict(dict! { "id" => "web1" }).unwrap().into();
    let ticket = Ticket { id: "1".into(), ..Ticket::default() };
    Job::new(Setup { settings, registry, sources, journal: Some(journal.clone()), ticket, progress: None })
}

#[test]
fn a_change_is_made_only_if_its_family_lists_its_undo_and_is_then_undone_by_it() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::new(folder.path().join("journal"), Retention::default());
    let turn_with = |registry| {
        let job = job(registry, &journal);
        let returned = job.call(0, "dial.turn", vec![7.into()], &Dict::new());
        job.finish();
        returned.value.map_err(|error| error.message)
    };
    assert_eq!(turn_with(&WITHOUT_KIND), Err("no family lists the undo kind `dial`".into()));
    assert_eq!(turn_with(&WITH_KIND), Ok(1.into()));
    assert_eq!(DIAL.load(SeqCst), 7);

    let scope = job(&WITH_KIND, &journal).scope();
    let history = History::read(&journal.runs().unwrap()[0]).unwrap();
    let results = zester_state::run::revert(
        &Turn::between_runs(&scope, None, "test").unwrap(),
        vec![history],
        Default::default(),
    );
    assert_eq!(results[0].outcome.report.comment, "Turned the dial back");
    assert_eq!(DIAL.load(SeqCst), 1);
}
