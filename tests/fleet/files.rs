//! Files that a job asks its master for ahead of their turn.

use zester_testhost::{Fleet, Reply, TestHost, Vendor};

const TREE: &str = "
include: [parts]
/srv/assets: {file.recurse: [source: 'salt://assets']}
/srv/large: {file.managed: [source: 'salt://large.bin']}
{% for n in range(40) %}
/srv/own{{ n }}: {file.managed: [source: ['salt://own/{{ n }}.mine', 'salt://own/{{ n }}']]}
{% endfor %}
";

pub fn write_tree(master: &TestHost) {
    master.write("/srv/salt/many.sls", TREE).write("/srv/salt/parts/map.jinja", "{% set word = 'one' %}");
    let parts = "{% from 'parts/map.jinja' import word %}\n/srv/word: {file.managed: [contents: {{ word }}]}";
    master
        .write("/srv/salt/parts/init.sls", parts)
        .sh("cd /srv/salt; mkdir assets own; head -c 3500000 /dev/urandom >large.bin; : >assets/empty
        for n in $(seq 0 39); do echo asset $n >assets/$n; echo own $n >own/$n; done");
}

fn apply(minion: &TestHost, sls: &str) -> Reply {
    minion.run("zester-call", &["--out=json", "state.apply", sls])
}

pub fn applies_the_tree(minion: &TestHost, master: &TestHost) {
    apply(minion, "many").expect_changed();
    let sums = |host: &TestHost, paths: &str| host.sh(&format!("cd /srv; cat {paths} | sha256sum"));
    assert_eq!(
        sums(minion, "assets/* own? own?? large"),
        sums(master, "salt/assets/* salt/own/? salt/own/?? salt/large.bin")
    );
    apply(minion, "many").expect_unchanged();
}

fn requests(master: &TestHost) -> usize {
    let page = "exec 3<>/dev/tcp/127.0.0.1/9100; printf 'GET /metrics HTTP/1.1\\r\\n\\r\\n' >&3; cat <&3";
    let page = master.run("bash", &["-c", page]).stdout;
    page.lines().find_map(|line| line.strip_prefix("zester_master_requests_total ")).unwrap().parse().unwrap()
}

#[test]
fn a_tree_takes_few_requests_and_every_edit_is_seen_by_the_next_run() {
    let mut fleet = Fleet::new(Vendor::Zester, "auto_accept: true\nmetrics_address: 127.0.0.1:9100");
    fleet.prepare("web1", Vendor::Zester, "");
    let (master, web1) = (&fleet.master, fleet.minion("web1"));
    master.wait_for_log("the master is ready");
    write_tree(master);
    applies_the_tree(web1, master);

    let before = requests(master);
    apply(web1, "many").expect_unchanged();
    // The settings, the pillar, the SLS files, the sources and the return.
    assert_eq!(requests(master) - before, 5);

    master.sh("cd /srv/salt; sed -i s/one/two/ parts/map.jinja; echo own X >own/7; echo mine >own/8.mine
        echo asset X >assets/3; echo new >assets/new; rm assets/4");
    web1.sh("rm /srv/assets/4; echo damaged >/var/cache/*/minion/files/base/own/9");
    apply(web1, "many").expect_changed();
    assert_eq!(
        web1.sh("cd /srv; cat word own7 own8 own9 assets/3 assets/new"),
        "two\nown X\nmine\nown 9\nasset X\nnew"
    );
    assert!(!web1.exists("/srv/assets/4"));

    web1.sh("for list in /var/cache/*/minion/file-habits-1/*; do echo damaged >$list; done");
    apply(web1, "many").expect_unchanged();
}

#[test]
fn a_run_on_the_masters_own_host_sees_what_it_has_put_into_the_roots() {
    let fleet = Fleet::new(Vendor::Zester, "auto_accept: true");
    let host = &fleet.master;
    host.wait_for_log("the master is ready");
    host.write("/etc/zester/minion", "id: own\nmaster: 127.0.0.1\n");
    host.write(
        "/srv/salt/own.sls",
        "{% set round = salt['file.read']('/srv/round') %}
{% do salt['cmd.run']('cp /srv/round /srv/salt/rendered') %}
/srv/a: {file.managed: [contents: '{% include 'rendered' %}']}
/srv/first: {file.managed: [source: 'salt://own.sls']}
/srv/salt/managed: {file.managed: [contents: '{{ round }}']}
/srv/b: {file.managed: [source: 'salt://managed']}
echo {{ round }} >/srv/salt/commanded: cmd.run
/srv/c: {file.managed: [source: 'salt://commanded']}
",
    );
    for round in ["one", "two"] {
        host.write("/srv/round", round);
        apply(host, "own").expect_changed();
        assert_eq!(host.sh("cat /srv/a /srv/b /srv/c"), [round; 3].join("\n"));
    }
}
