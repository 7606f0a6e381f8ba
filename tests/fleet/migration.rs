//! docs/migration.md's move of a master and its way back, with one set of settings and a real salt-minion throughout.

use zester_testhost::{Fleet, TestHost, Vendor, json, wait_until};

const SETTINGS: &str = "
fileserver_backend: [gitfs]
gitfs_remotes: ['file:///srv/states']
ext_pillar:
  - git: ['master file:///srv/data']
  - cmd_yaml: 'echo rack: r7'
reactor: [site/applied: ['salt://react.sls']]
external_auth: {auto: {ana: [test.ping]}}
";
const STATES: [(&str, &str); 4] = [
    ("site.sls", "/srv/motd: {file.managed: [source: 'salt://motd.jinja', template: jinja]}"),
    ("motd.jinja", "{{ pillar.motto }} in {{ pillar.rack }}\n"),
    (
        "deploy.sls",
        "site: {salt.state: [tgt: web1, sls: site]}\n\
        tell: {salt.function: [name: event.send, tgt: web1, arg: [site/applied], require: [salt: site]]}",
    ),
    ("react.sls", "note: {local.file.touch: [tgt: '{{ data.id }}', args: [name: /srv/reacted]]}"),
];
const PILLAR: [(&str, &str); 2] = [("top.sls", "base: {'*': [site]}"), ("site.sls", "motto: from-git")];

fn commit(master: &TestHost, repository: &str, files: &[(&str, &str)]) {
    for (name, text) in files {
        master.write(&format!("{repository}/{name}"), text);
    }
    master.sh(&format!(
        "cd {repository} && git init -qb master && git add . && git -c user.name=t -c user.email=t@example.com commit -qm site"
    ));
}

/// Runs the master of `vendor` until it has shown each feature.
fn serve(fleet: &Fleet, vendor: Vendor) {
    let (master, web1) = (&fleet.master, fleet.minion("web1"));
    let run = |program: &str, args: &[&str]| master.run(&vendor.program(program), args);
    master.start_daemon(&vendor.program("-master"));
    wait_until("the key is there", || master.try_sh("ls /etc/salt/pki/master/minions*/web1").status == 0);
    run("-key", &["-y", "-A"]);
    wait_until("web1 has the files", || run("", &["-t", "5", "web1", "cp.list_master"]).says("motd.jinja"));
    wait_until("web1 has the pillar", || run("", &["web1", "pillar.items", "unmask=True"]).says("from-git"));

    run("-run", &["state.orchestrate", "deploy"]).expect_success();
    assert_eq!(web1.read("/srv/motd"), "from-git in r7\n");
    web1.wait_for_file("/srv/reacted");
    web1.sh("rm /srv/motd /srv/reacted");
    let as_ana = |function| run("", &["-a", "auto", "--username=ana", "--password=x", "--out=json", "web1", function]);
    assert_eq!(as_ana("test.ping").json(), json!({"web1": true}));
    assert!(!as_ana("grains.items").says("saltversion"));
    master.sh("kill -KILL -- -$(cat /run/daemon.pid)");
    wait_until("the ports are free", || master.sh("ss -Hltn 'sport = 4505 or sport = 4506'").is_empty());
}

#[test]
fn a_site_with_git_orchestration_and_reactors_moves_to_the_master_and_back() {
    let mut fleet = Fleet::stopped(Vendor::Salt, SETTINGS);
    fleet.master.sh("rm -r /etc/zester");
    commit(&fleet.master, "/srv/states", &STATES);
    commit(&fleet.master, "/srv/data", &PILLAR);
    fleet.add("web1", Vendor::Salt, "recon_max: 1000\nauth_timeout: 5\nauth_tries: 1000\nmaster_tries: -1");
    let salts_files = || fleet.master.sh("find /etc/salt -type f -exec sha256sum {} + | sort");

    serve(&fleet, Vendor::Salt);
    let before = salts_files();
    serve(&fleet, Vendor::Zester);
    assert_eq!(salts_files(), before);
    serve(&fleet, Vendor::Salt);
}
