//! Python that comes from a master, and Python that runs on one.

use zester_testhost::{Fleet, Vendor, json};

use crate::{NOTES, write_tree};

fn fleet_of(master: Vendor, settings: &str) -> Fleet {
    let mut fleet = Fleet::new(master, settings);
    fleet.add("web1", Vendor::Zester, "python_salt: shim");
    fleet.form();
    fleet
}

fn syncs_from(master: Vendor) {
    let fleet = fleet_of(master, "fileserver_list_cache_time: 0");
    let (master, web1) = (&fleet.master, fleet.minion("web1"));
    let ask = |args: &[&str]| fleet.ask(&[&["web1"], args].concat())["web1"].take();
    write_tree(
        master,
        &[
            NOTES,
            ("_grains/site.py", "def site(): return {'rack': 'r7'}"),
            ("top.sls", "base: {'*': [common], 'G@rack:r7': [racked]}"),
            ("common.sls", "common: test.nop"),
            ("racked.sls", "{{ pillar.gateway }}: note.kept"),
        ],
    );
    master.pillar("gateway: gw-{{ grains.get('rack') }}");
    fleet.run(&["web1", "state.apply"]).expect_success();
    assert!(web1.exists("/srv/notes/gw-r7"), "a first highstate uses the grains that it has synced");
    assert_eq!(fleet.ask(&["-G", "rack:r7", "test.ping"]), json!({"web1": true}));

    write_tree(master, &[("_modules/news.py", "def get(): return 1")]);
    assert_eq!(ask(&["news.get"]), 1);
    write_tree(master, &[("_modules/news.py", "def get(): return 22")]);
    assert_eq!(ask(&["news.get"]), 1);
    assert_eq!(ask(&["saltutil.sync_all"])["modules"], json!(["modules.news"]));
    assert_eq!((ask(&["news.get"]), ask(&["saltutil.sync_modules"])), (json!(22), json!([])));

    ask(&["saltutil.sync_modules", "extmod_blacklist=news"]);
    assert!(!web1.exists("/var/cache/zester/minion/extmods/modules/news.py"));
    master.sh("rm /srv/salt/_grains/site.py");
    ask(&["saltutil.sync_grains"]);
    assert_eq!(ask(&["grains.get", "rack"]), "");
}

#[test]
fn a_minion_syncs_from_our_master() {
    syncs_from(Vendor::Zester);
}

#[test]
fn a_minion_syncs_from_salts_master() {
    syncs_from(Vendor::Salt);
}

#[test]
fn the_master_runs_pillars_tops_and_runners_each_in_a_fresh_worker() {
    let fleet = fleet_of(Vendor::Zester, "ext_pillar: [cmdb: north]\nmaster_tops: {roles: {}}");
    let master = &fleet.master;
    fleet.run(&["web1", "state.apply"]).expect_failure("ext_pillar 'cmdb' is not supported");
    write_tree(
        master,
        &[
            (
                "_pillar/cmdb.py",
                "seen = []\ndef ext_pillar(id, pillar, site):\n    seen.append(id)\n    return {'seen': seen, 'site': site}",
            ),
            ("web.sls", "/srv/{{ pillar.site }}: file.touch"),
        ],
    );
    fleet.run(&["web1", "state.apply"]).expect_failure("master_tops 'roles' is not supported");
    write_tree(
        master,
        &[
            (
                "_tops/roles.py",
                "def top(opts, grains):\n    return {'base': [grains['role']] if opts['id'] == 'web1' else []}",
            ),
            (
                "_runners/sums.py",
                "def add(a, b=1):\n    return a + b\ndef more():\n    \
            return [__salt__['sums.add'](1), __salt__['salt.cmd']('test.echo', 'x')]",
            ),
        ],
    );
    fleet.run(&["web1", "state.apply"]).expect_success();
    assert!(fleet.minion("web1").exists("/srv/north"));
    assert_eq!(fleet.ask(&["web1", "pillar.items"])["web1"]["seen"], json!(["web1"]));

    let run = |args: &[&str]| master.run("zester-run", &[&["--out=json"], args].concat());
    assert_eq!([run(&["sums.add", "2", "b=3"]).json(), run(&["sums.more"]).json()], [json!(5), json!([2, "x"])]);
    run(&["sums.add", "a"]).expect_failure("TypeError");
    run(&["sums.subtract"]).expect_failure("'sums.subtract' is not available");
}

#[test]
fn the_master_validates_for_each_minion_and_runs_none_of_its_commands() {
    let fleet = Fleet::of(&["web1", "db1"]);
    let master = &fleet.master;
    write_tree(
        master,
        &[
            ("top.sls", "base: {'G@role:web': [web], 'G@role:db': [db]}"),
            ("web.sls", "{{ pillar.site }}: test.nop"),
            ("db.sls", "shop: mongodb_database.present"),
            ("asks.sls", "a{{ salt['cmd.run']('touch /srv/ran') }}: test.nop"),
            ("calls.sls", "a{{ salt['mine_own.it']() }}: test.nop"),
            ("_modules/mine_own.py", "def it():\n    open('/srv/ran', 'w')"),
        ],
    );
    master.pillar("{% if grains.role == 'web' %}site: shop{% endif %}");
    let validate = |args: &[&str]| master.run("zester-run", &[&["--out=json", "state.validate"], args].concat());
    let reports = validate(&["*"]).expect_failure("mongodb_database").json();
    assert_eq!([&reports["web1"]["result"], &reports["db1"]["result"]], [true, false]);
    validate(&["role:web", "tgt_type=grain"]).expect_success();
    for sls in ["asks", "calls"] {
        validate(&["web1", sls]).expect_failure("Undecided");
    }
    assert!(!master.exists("/srv/ran"));
    validate(&["nobody*"]).expect_failure("No minions matched");
}

#[test]
fn a_minion_can_be_told_to_sync_only_when_asked_and_to_remove_nothing() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.add("web1", Vendor::Zester, "autoload_dynamic_modules: false\nclean_dynamic_modules: false");
    fleet.form();
    write_tree(&fleet.master, &[NOTES, ("top.sls", "base: {'*': [a]}"), ("a.sls", "a: note.kept")]);
    fleet.run(&["web1", "state.apply"]).expect_failure("'note.kept' was not found");
    fleet.run(&["web1", "state.apply", "a", "sync_mods=all"]).expect_success();
    fleet.master.sh("rm /srv/salt/_states/note.py");
    fleet.run(&["web1", "saltutil.sync_all"]).expect_success();
    fleet.run(&["web1", "state.apply"]).expect_success();
}
