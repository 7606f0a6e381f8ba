//! `state.validate` as the answer to "can this tree move?".
#![allow(clippy::unwrap_used)]

use zester_testhost::{Json, TestHost, json};

/// Each gap as its count, the start of its text, and its places.
fn gaps(report: &Json) -> Vec<String> {
    let line = |gap: &Json| {
        let places: Vec<_> = gap["places"].as_array().unwrap().iter().map(|place| place.as_str().unwrap()).collect();
        format!("{} {} @ {}", gap["blocks"], gap["what"].as_str().unwrap(), places.join(" "))
    };
    report["gaps"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn gaps_are_ranked_by_the_states_that_they_block_and_the_host_is_left_alone() {
    let host = TestHost::new();
    host.write("/srv/salt/page", "{{ name }} {{ port }} {{ extra }}\n{{ absent }}")
        .write("/srv/salt/call", "{{ salt['ldap3.search']() }}");
    host.write(
        "/srv/salt/site.sls",
        "db: mongodb_database.present
second: {test.nop: [require: [db]]}
third: {test.nop: [watch: [second]]}
a: {module.run: [docker.ps: []]}
b: {module.wait: [name: docker.ps]}
/srv/c: {file.managed: [source: 'salt://nope']}
/srv/d: {file.managed: [source: 'salt://page', template: jinja, context: {port: 1}, extra: 2, mdoe: 600]}
/srv/e: {file.managed: [source: 'salt://call', template: jinja]}
/srv/f: {file.recurse: [source: 'salt://nowhere', onlyif: 'false']}
",
    );
    let before = host.configure("file_root: {}").snapshot();
    let report =
        host.call(&["state.validate", "site"]).expect_failure("Not ready: 5 gaps, blocking 8 of 9 states.").local();
    assert_eq!(
        gaps(&report),
        [
            "3 zester has no state function mongodb_database.present. @ site.sls:1",
            "2 zester has no execution function docker.ps. @ site.sls:4 site.sls:5",
            "1 The source salt://nope does not exist in 'base' @ site.sls:6",
            "1 page:2: Jinja variable 'absent' is undefined @ page:2 site.sls:7",
            "1 the function salt['ldap3.search'] is not available @ call:1 site.sls:8",
        ]
    );
    let warnings = report["warnings"].to_string();
    assert!(["'mdoe'", "salt://nowhere", "`file_roots`"].iter().all(|part| warnings.contains(part)), "{warnings}");
    host.assert_is(&before);
}

#[test]
fn a_star_takes_each_file_alone_and_never_the_top_file() {
    let host = TestHost::new();
    host.write("/srv/salt/top.sls", "base: {'*': [a]}").write("/srv/salt/shared.sls", "shared: test.nop");
    host.write("/srv/salt/a.sls", "include: [shared]\nsame: test.nop");
    host.write("/srv/salt/b.sls", "include: [shared]\nsame: {test.nop: [require: [elsewhere]]}");
    let report = host.call(&["state.validate", "*"]).expect_success().local();
    assert!(report["states"] == 3 && report["warnings"].to_string().contains("elsewhere"), "{report}");

    host.write("/srv/salt/orch/up.sls", "a: [").write("/srv/salt/c.sls", "c: nosuch.thing");
    let report = host.call(&["state.validate", "*"]).expect_failure("does not compile").local();
    assert_eq!([&report["gaps"][0]["blocks"], &report["gaps"][1]["blocks"]], [&json!(null), &json!(1)]);
    host.call(&["state.validate", "*", "exclude=orch.*,c"]).expect_success();
}

#[test]
fn python_is_imported_and_its_states_arguments_are_checked_but_none_runs() {
    let host = TestHost::new();
    host.write("/srv/salt/_states/door.py", "def shut(name, firmly=False):\n    open('/srv/ran', 'w')");
    host.write("/srv/salt/_states/later.py", "def __virtual__():\n    return False, 'not yet'");
    host.write("/srv/salt/site.sls", "a: door.shut\nb: later.it").call(&["state.validate", "site"]).expect_success();
    host.write("/srv/salt/_modules/unused.py", "\nimport absent_library").write("/srv/salt/_engines/b.py", "");
    host.write("/srv/salt/site.sls", "a: {door.shut: [firmyl: true]}");
    let found = gaps(&host.call(&["state.validate", "site"]).expect_failure("Not ready").local());
    for (gap, part) in found.iter().zip(["Did you mean 'firmly'?", "@ /srv/salt/_modules/unused.py:2", "_engines/b.py"])
    {
        assert!(found.len() == 3 && gap.contains(part), "{found:?}");
    }
    assert!(!host.exists("/srv/ran"));
}

#[test]
fn the_manuals_recipe_for_ci_works_without_root() {
    let page = std::fs::read_to_string(zester_testhost::project().join("docs/validation.md")).unwrap();
    let blocks: Vec<_> = page.split_once("## In CI").unwrap().1.split("```").collect();
    let (settings, script) = (blocks[1].trim_start_matches("yaml"), blocks[3].trim_start_matches("sh"));
    let host = TestHost::new();
    host.write("/srv/repo/ci/web/minion", settings).write("/srv/repo/check", script);
    host.write("/srv/repo/states/top.sls", "base: {'G@role:web': [web]}")
        .write("/srv/repo/states/web.sls", "a: test.nop");
    host.sh("useradd -m ci; cp $(command -v zester-call) /usr/local/bin");
    let check = || host.try_sh("cd /srv/repo; su ci -c 'PATH=/usr/local/bin:/usr/bin sh check'");
    assert!(check().expect_success().says("Ready: nothing stands in the way of 1 state."));
    host.write("/srv/repo/states/web.sls", "a: test.nope");
    check().expect_failure("Not ready");
}
