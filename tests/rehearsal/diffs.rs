//! What a rehearsal says is what a real run does.

use zester_testhost::{Json, TestHost, json};

use crate::rehearse;

const HOST: &str = "
mkdir -p /srv/app/{conf.d/deep,plugins,old/deep} /srv/{data,frozen}; cd /srv/app
echo 'port = 80' >app.conf; echo one >conf.d/deep/one; echo stale >plugins/stale; echo same >plugins/same
echo old >old/deep/file; echo tool >tool; ln -s app.conf link
mount -t tmpfs -o mode=1777 data /srv/data; echo row >/srv/data/table; ln /srv/data/{table,twin}
mount -t tmpfs -o ro frozen /srv/frozen
echo 'nameserver a' >/run/resolv; touch /srv/resolv; mount --bind /run/resolv /srv/resolv
";

const SITE: &str = r"
conf: {file.managed: [name: /srv/app/app.conf, contents: 'port = 8080', mode: '0600']}
again: {cmd.run: [name: sed -i s/8080/8081/ /srv/app/app.conf, onchanges: [conf]]}
in_place: {cmd.run: [name: printf 2 | dd of=/srv/app/app.conf bs=1 seek=10 conv=notrunc status=none]}
move: {cmd.run: [name: cd /srv/app; mv conf.d conf.available; ln -sfn tool link]}
remake: {cmd.run: [name: cd /srv/app; rm -r plugins; mkdir plugins; echo same >plugins/same; echo new >plugins/new]}
own: {cmd.run: [name: chown daemon /srv/app/tool]}
/srv/app/old: file.absent
gone: {cmd.run: [name: rm /srv/app/plugins/new]}
mounted: {cmd.run: [name: echo 'nameserver b' >/srv/resolv; echo more >>/srv/data/table; stat -c %a /srv/data]}
frozen: {cmd.run: [name: touch /srv/frozen/file]}
ana: {user.present: [uid: 1500]}
as_ana: {cmd.run: [name: echo $USER >~/name, runas: ana]}
tree: {file.recurse: [name: /srv/tree, source: 'salt://tree']}
facts: {file.managed: [name: /srv/facts, contents: '{{ grains.id }} {{ pillar.size }} {{ salt.network.ip_addrs() | join }} {{ grains.ipv4 | join }}']}
cat /srv/facts: cmd.run
";

fn outline(state: &Json) -> Json {
    let mut changes = state["changes"].clone();
    changes.as_object_mut().unwrap().remove("pid");
    json!([state["__id__"], state["result"], state["comment"], changes])
}

#[test]
fn a_rehearsals_results_and_diffs_are_those_of_the_real_run() {
    let host = TestHost::new();
    host.pillar("size: 3").write("/srv/salt/tree/a/file", "served\n").configure("capture: true").sh(HOST);
    host.sh("ip address add 192.0.2.7/32 dev lo");
    let (before, mounts) = (host.snapshot(), host.read("/proc/self/mountinfo"));
    let rehearsed = rehearse(&host, SITE).expect_failure("Read-only file system");
    assert_eq!(host.sh("cat /srv/{resolv,data/table}"), "nameserver a\nrow");
    assert_eq!(host.read("/proc/self/mountinfo"), mounts);
    assert_eq!(host.call(&["state.runs"]).local(), json!([]));

    let files = |id| rehearsed.state(id)["rehearsal"]["files"].clone();
    assert_eq!(files("conf"), json!({"/srv/app/app.conf": "content changed, mode from 0644 to 0600"}));
    assert_eq!(
        files("move"),
        json!({"/srv/app/conf.available": "created, with 2 below it", "/srv/app/conf.d": "removed, with 2 below it", "/srv/app/link": "replaced"})
    );
    assert_eq!(files("remake"), json!({"/srv/app/plugins/new": "created", "/srv/app/plugins/stale": "removed"}));
    assert_eq!(files("own"), json!({"/srv/app/tool": "owner from 0 to 1"}));
    assert_eq!(files("gone"), json!({"/srv/app/plugins/new": "removed"}));
    let several = "content changed, in a file with several names";
    assert_eq!(
        files("mounted"),
        json!({"/srv/data/table": several, "/srv/data/twin": several, "/srv/resolv": "content changed"})
    );
    assert!(rehearsed.states().iter().all(|state| state["rehearsal"]["fidelity"] == "rehearsed"), "{rehearsed}");

    let applied = host.apply(SITE);
    let outlines = |states: Vec<Json>| states.iter().map(outline).collect::<Vec<_>>();
    assert_eq!(outlines(rehearsed.states()), outlines(applied.states()));
    let run = host.call(&["state.show_run"]).local();
    for id in ["conf", "again", "in_place"] {
        let step = run["steps"].as_array().unwrap().iter().find(|step| step["id"] == id).unwrap();
        assert!(step["diff"].as_str().unwrap().contains("+port = 808"), "{step}");
        assert_eq!(rehearsed.state(id)["rehearsal"]["diff"], step["diff"]);
    }
    let listed: Vec<_> =
        rehearsed.states().iter().flat_map(|it| it["rehearsal"]["files"].as_object().cloned()).flatten().collect();
    let changed: Vec<_> =
        before.differences(&host.snapshot()).iter().map(|it| it.lines().next().unwrap().to_owned()).collect();
    for path in &changed {
        let covers =
            |(top, what): &(String, Json)| path == top || (path.starts_with(top) && what.to_string().contains("below"));
        assert!(listed.iter().any(covers), "the rehearsal missed {path}: {listed:?}");
    }
    // Snapshots leave out other mounts, and the locks and backups of the account tools.
    let is_seen = |path: &str| {
        !["/srv/data", "/srv/resolv", "/var/log", "/etc/.pwd.lock", "/srv/app/plugins/new"]
            .iter()
            .any(|it| path.starts_with(it))
    };
    for (path, _) in listed.iter().filter(|(path, _)| is_seen(path) && !path.ends_with('-')) {
        assert!(changed.contains(path), "the real run left {path} alone");
    }
}

#[test]
fn secrets_stay_hidden() {
    let host = TestHost::new();
    host.sh(r#"age-keygen -o /etc/zester/identity 2>/dev/null; mkdir -p /srv/{pillar,salt}
        seal() { printf $1 | age -a -r $(age-keygen -y /etc/zester/identity) | sed "s/^/$2/"; }
        echo "base: {'*': [db]}" >/srv/pillar/top.sls
        { printf '#!yaml|age\npassword: |\n'; seal from-the-pillar '  '; } >/srv/pillar/db.sls
        { printf '#!yaml|age\nsealed:\n  file.managed:\n  - name: /srv/sealed\n  - contents: |\n'; seal from-the-tree '      '; } >/srv/salt/sealed.sls
        for name in db sealed copy quiet key input classified; do echo old >/srv/$name; done"#);
    let sls = "
include: [sealed]
db: {file.managed: [name: /srv/db, contents_pillar: password]}
copy: {cmd.run: [name: cat /srv/db /srv/sealed | tee /srv/copy]}
quiet: {file.managed: [name: /srv/quiet, contents: not-to-be-shown, show_changes: false]}
later: {cmd.run: [name: echo more >>/srv/quiet]}
key: {cmd.run: [name: openssl genpkey -algorithm ed25519 -out /srv/key]}
/srv/made.key: {x509.private_key_managed: [algo: ed25519]}
input: {cmd.run: [name: cat >/srv/input, stdin: from-the-input]}
hidden: {cmd.run: [name: echo in-a-sensitive-state >/srv/classified, sensitive: true]}
hash: {cmd.run: [name: usermod -p $(openssl passwd -6 x) daemon]}
";
    let rehearsed = rehearse(&host, sls).expect_changed();
    for secret in ["from-the-", "not-to-be-shown", "PRIVATE KEY", "in-a-sensitive", "classified", "$6$"] {
        assert!(!rehearsed.says(secret), "{secret}: {rehearsed}");
    }
    assert_eq!(rehearsed.state("hash")["rehearsal"]["files"]["/etc/shadow"], "content changed");
    for state in rehearsed.states().into_iter().filter(|state| state["__id__"] != "hash") {
        assert!(state["rehearsal"]["files"].is_object() && state["rehearsal"]["diff"].is_null(), "{state}");
    }
}

#[test]
fn what_is_not_rehearsed_is_predicted_and_said() {
    let host = TestHost::new();
    host.write("/srv/salt/_states/own.py", "def made(name):\n    open(name, 'w').close()\n    return {'name': name, 'result': True, 'changes': {'made': name}, 'comment': ''}\n");
    host.sh("mkdir /srv/there; mount -t tmpfs there /srv/there");
    let sls = "
/srv/python: own.made
net.ipv4.ip_default_ttl: {sysctl.present: [value: 77, config: /etc/sysctl.d/ttl.conf]}
/srv/new: {mount.mounted: [device: new, fstype: tmpfs, mkmnt: true, persist: false, retry: true]}
/srv/there: {mount.mounted: [device: there, fstype: tmpfs, persist: false]}
assign: {module.run: [sysctl.assign: [net.ipv4.ip_default_ttl, 78]]}
skipped: {cmd.run: [name: exit 1, rehearse: false]}
after: {cmd.run: [name: mountpoint /srv/new, onchanges: [/srv/new]]}
";
    let rehearsed = rehearse(&host, sls).expect_failure("which was not rehearsed in full, so a real run may differ");
    let brief = |state: &Json| json!([state["result"], state["rehearsal"]["fidelity"]]);
    let (real, predicted) = ("rehearsed", "not rehearsed");
    assert_eq!(
        rehearsed.states().iter().map(brief).collect::<Json>(),
        json!([
            [true, real],
            [null, predicted],
            [null, predicted],
            [true, predicted],
            [null, predicted],
            [null, predicted],
            [false, real]
        ]),
        "{rehearsed}"
    );
    assert_eq!(rehearsed.state("/srv/python")["rehearsal"]["files"], json!({"/srv/python": "created"}));

    let printed = host.run("zester-call", &["--local", "state.apply", "case", "--rehearse"]);
    assert!(
        printed.says("This was a rehearsal: 2 rehearsed, 0 simulated, 5 not rehearsed.")
            && printed.says("Files: /srv/python: created"),
        "{printed}"
    );
    let single = host.call(&["--rehearse", "user.present", "ana"]).expect_changed();
    assert!(single.says("+ana:x:") && host.try_sh("id ana").status != 0, "{single}");
    host.call(&["--rehearse", "cmd.run", "touch /srv/real"]).expect_failure("--rehearse is for state.apply");
    host.call(&["file.directory", "/srv/real", "rehearse=True"]).expect_failure("Use --rehearse");
    host.call(&["state.apply", "case", "rehearse=True"]).expect_failure("rehearse");
    host.call(&["state.rehearse", "case", "revert_unless_confirmed=60"]).expect_failure("nothing to confirm");
    host.call(&["state.rehearse", "missing"]).expect_failure("No matching sls found");
    host.call(&["state.rehearse", "case", "failhardd=True"]).expect_failure("failhard");
    assert!(!host.exists("/srv/real") && !host.exists("/srv/python"));
}
