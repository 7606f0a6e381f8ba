//! Git and external pillars on the master, and what a minion cannot do with them.

use std::path::{Path, PathBuf};
use std::process::Command;

use zester_testhost::sources::{COMMIT, GPG};
use zester_testhost::{Fleet, Json, Vendor, json, wait_until};
use zester_value::{Dict, Value, dict};
use zester_wire::file_view;

use crate::harness::{KEYS, Master, Minion, drain};

/// `@` in the settings stands for the master's folder, where the script runs.
fn start(settings: &str, script: &str) -> Master {
    let mut master = Master::prepare("");
    let root = master.path("");
    master.write("master.d/sources.conf", settings.replace("@/", &root.to_string_lossy()));
    shell(&root, script);
    master.restart();
    master
}

#[track_caller]
fn shell(folder: &Path, script: &str) {
    let status = Command::new("bash").args(["-ec", &format!("{COMMIT}{script}")]).current_dir(folder).status();
    assert!(status.unwrap().success(), "{script}");
}

/// The file's content, or why there is none, as the job with this number gets it.
fn read(minion: &mut Minion, job: u32, path: &str, saltenv: &str) -> String {
    let answer =
        minion.ask("_serve_file", dict! { "path" => path, "saltenv" => saltenv, "loc" => 0, file_view::FIELD => job });
    String::from_utf8_lossy(answer.get("data").or(answer.get(file_view::FAULT)).unwrap().as_bytes().unwrap())
        .trim()
        .into()
}

fn pillar(minion: &mut Minion, fields: Dict) -> Value {
    fields.extend((!fields.contains("grains")).then(|| ("grains".into(), Dict::new().into())));
    minion.ask("_pillar", fields)
}

#[track_caller]
fn assert_fails(pillar: &Value, wanted: &str) {
    assert!(pillar.get("_errors").unwrap_or_default().to_string().contains(wanted), "{pillar}");
    assert!(!pillar.to_string().contains("hunter2"), "{pillar}");
}

#[test]
fn a_push_reaches_new_jobs_whole_and_a_running_job_keeps_its_commit() {
    let settings = "fileserver_backend: [gitfs]\ngitfs_remotes: [@/r]\ngitfs_update_interval: 1";
    let master = start(settings, "commit r master 'echo one | tee a >b; ln -s ../../refs out; ln -s ../.. up'");
    let mut minion = master.minion("web1");
    assert_eq!(read(&mut minion, 0, "a", "base"), "one");
    for (path, saltenv) in
        [("out", "base"), ("up/refs", "base"), ("../../refs", "base"), ("refs", "../.."), ("a", "--all"), ("a", "HEAD")]
    {
        assert_eq!(read(&mut minion, 0, path, saltenv), "", "{path} in {saltenv}");
    }

    shell(&master.path(""), "commit r master 'echo two | tee a >b'");
    let mut job = 0;
    wait_until("the push is served", || {
        assert_eq!(read(&mut minion, 0, "a", "base"), "one");
        job += 1;
        read(&mut minion, job, "a", "base") == "two"
    });
    assert_eq!([0, job].map(|job| read(&mut minion, job, "b", "base")), ["one", "two"]);

    std::fs::rename(master.path("r"), master.path("away")).unwrap();
    wait_until("the master warns", || master.log().contains("Its last good fetch is served"));
    assert_eq!(read(&mut minion, job + 1, "b", "base"), "two");
}

/// A named pipe. Whoever waits to read it goes on when this is dropped.
struct Gate(PathBuf);

impl Drop for Gate {
    fn drop(&mut self) {
        let _writer = std::fs::File::options().read(true).write(true).open(&self.0);
        _ = std::fs::remove_file(&self.0);
    }
}

#[test]
fn a_remote_that_hangs_or_was_never_fetched_holds_up_only_its_own_files() {
    let settings = "fileserver_backend: [gitfs, roots]\n\
        gitfs_remotes: [@/slow: [mountpoint: slow], @/none: [mountpoint: none], @/quick: [update_interval: 1]]";
    // Git waits at the start for as long as nobody writes the repository's settings.
    let script = "commit quick master 'echo one >q'; commit slow master 'echo late >s'; mkfifo slow/.git/gate
        echo '[include] path = gate' >>slow/.git/config; mkdir files; echo plain >files/p";
    let master = start(settings, script);
    let gate = Gate(master.path("slow/.git/gate"));
    let (mut patient, mut minion) = (master.minion("db1"), master.minion("web1"));
    std::thread::scope(|scope| {
        let gate = gate;
        let waiting = scope.spawn(|| read(&mut patient, 0, "slow/s", "base"));
        assert_eq!(["q", "p"].map(|path| read(&mut minion, 0, path, "base")), ["one", "plain"]);
        assert!(read(&mut minion, 0, "none/n", "base").contains("none' has never been fetched"));
        assert!(
            minion
                .client
                .request("_serve_file", &dict! { "path" => "none/n", "saltenv" => "base", "loc" => 0 })
                .is_err()
        );
        assert!(!pillar(&mut minion, dict! {}).is_true());
        shell(&master.path(""), "commit quick master 'echo two >q'");
        let mut jobs = 1..;
        wait_until("the other remote is fetched", || read(&mut minion, jobs.next().unwrap(), "q", "base") == "two");

        drop(gate);
        let late = waiting.join().unwrap();
        assert!(late == "late" || late.contains("still being fetched"), "{late}");
    });
    wait_until("the slow remote is served", || read(&mut minion, 0, "slow/s", "base") == "late");
}

#[test]
fn a_minions_id_is_never_a_shells_words_or_an_option() {
    let settings = "ext_pillar: [cmd_yaml: \"cd @/; echo 'id: %s'\", cmd_json: \"sh -c 'cd @/; : %s; echo {}'\"]\n\
        master_tops: {ext_nodes: 'sh @/enc'}";
    let master = start(settings, r#"echo 'cd "${0%/*}"; printf "classes:\n- |-\n  %s\n" "$*"' >enc"#);
    assert_eq!(pillar(&mut master.minion("web-1.example"), dict! {}), Value::from(dict! { "id" => "web-1.example" }));
    for id in ["a;touch made", "a';touch made;'", "$(touch made)", "a *", "-n"] {
        let mut minion = master.minion(id);
        assert_fails(&pillar(&mut minion, dict! {}), "id cannot go into a command");
        let tops = minion.ask("_master_tops", dict! { "opts" => dict! { "id" => "other" } });
        match id {
            "-n" => assert!(tops.to_string().contains("would pass for an option"), "{tops}"),
            _ => assert_eq!(tops, Value::from(dict! { "base" => vec![id] })),
        }
    }
    assert!(!master.path("made").exists());
}

#[test]
fn a_minions_words_are_never_a_template_a_wildcard_or_a_path_outside_the_stack() {
    let master = start("ext_pillar: [stack: [@/s/stack.cfg, @/s/__env__.cfg]]", ":");
    master
        .write(
            "s/stack.cfg",
            "core.yml\nroles/{{ __grains__.role | lower }}.yml\nids/{{ minion_id }}.yml\n{{ pillar.more }}",
        )
        .write("s/core.yml", "said: {{ [minion_id, __grains__.role] | json }}")
        .write("s/ids/db1.yml", "secret: hunter2")
        .write("outside.yml", "secret: hunter2")
        .write("outside.cfg", "outside.yml");
    let as_role = |id, role: &str| {
        pillar(&mut master.minion(id), dict! { "grains" => dict! { "role" => role, "unused" => "*" } })
    };
    assert_eq!(
        as_role("{{ 6 + 1 }}", "{{ 7 + 1 }}"),
        Value::from(dict! { "said" => vec!["{{ 6 + 1 }}", "{{ 7 + 1 }}"] })
    );
    for (id, role) in [("*", "web"), ("db?", "web"), ("d[b]1", "web"), ("web1", "WEB.yml\nids/db1")] {
        assert_fails(&as_role(id, role), "a wildcard or a line break");
    }
    for role in ["../../outside", "../ids/db1"] {
        assert_fails(&as_role("web1", role), "outside its folder");
    }
    let mut minion = master.minion("web1");
    let mut with =
        |name: &str, value: Value| pillar(&mut minion, dict! { name => value, "grains" => dict! { "role" => "web" } });
    assert_fails(&with("pillarenv", "../outside".into()), "not the name of a file");
    assert_fails(&with("pillar_override", dict! { "more" => "ids/*" }.into()), "a wildcard or a line break");
    assert_fails(&with("pillar_override", dict! { "more" => master.path("outside.yml") }.into()), "outside its folder");
}

#[test]
fn what_a_minion_sends_as_pillar_is_not_decrypted_and_puts_it_in_no_nodegroup() {
    let settings = "ext_pillar: [file_tree: {root_dir: @/t}]\nnodegroups: {db: 'I@role:db'}\ndecrypt_pillar: [vault]";
    let master = start(settings, ":");
    master.write("t/nodegroups/db/secret", "hunter2").write("t/hosts/db1/own", "hunter2");
    master.write("pillar/top.sls", "base: {'db*': [db]}").write("pillar/db.sls", "role: db");
    assert_eq!(pillar(&mut master.minion("db2"), dict! {}).get("secret").unwrap(), "hunter2");
    let claim = dict! { "role" => "db" };
    let fields = dict! { "pillar_override" => claim.clone(), "grains" => dict! { "id" => "db1" } };
    assert_eq!(pillar(&mut master.minion("*"), fields), Value::from(claim));
    let sealed = dict! { "vault" => vec!["-----BEGIN PGP MESSAGE-----\n\nAAAA\n-----END PGP MESSAGE-----"] };
    assert_fails(
        &pillar(&mut master.minion("web1"), dict! { "pillar_override" => sealed }),
        "does not decrypt what a minion sends",
    );
}

#[track_caller]
fn runner(master: &Master, args: &[&str]) -> Json {
    master.run("zester-run", &[&["--out=json"], args].concat()).expect_success().json()
}

#[test]
fn runners_list_fetch_lock_and_clear_the_remotes() {
    let settings = "fileserver_backend: [roots, git]\ngitfs_remotes: [@/r: [name: states, mountpoint: m]]\n\
        ext_pillar: [git: [master @/p: [name: secrets]]]\ngitfs_update_interval: 9999\ngit_pillar_update_interval: 9999\n\
        fileserver_events: true";
    let script = "mkdir -p files/empty; touch files/own; commit r master 'echo one >f; ln -s f link'
        git -C r tag v1; commit p master :";
    let master = start(settings, script);
    let mut minion = master.minion("web1");
    assert_eq!(runner(&master, &["fileserver.envs"]), json!(["base", "v1"]));
    assert_eq!(
        runner(&master, &["fileserver.envs", "sources=True"]),
        json!({"roots": ["base"], "gitfs": ["base", "v1"]})
    );
    assert_eq!(runner(&master, &["fileserver.file_list"]), json!(["m/f", "m/link", "own"]));
    assert_eq!(runner(&master, &["fileserver.file_list", "backend=-git"]), json!(["own"]));
    assert_eq!(runner(&master, &["fileserver.dir_list", "v1"]), json!(["m"]));
    assert_eq!(runner(&master, &["fileserver.empty_dir_list"]), json!(["empty"]));
    assert_eq!(runner(&master, &["fileserver.symlink_list"]), json!({"m/link": "f"}));
    master.run("zester-run", &["fileserver.file_list", "backend=s3"]).expect_failure("no backend 's3'");
    minion.ask("_file_list", dict! { "saltenv" => "v1" });
    assert_eq!(runner(&master, &["fileserver.clear_file_list_cache", "backend=gitfs"]), json!({"gitfs": ["v1"]}));

    assert!(runner(&master, &["fileserver.lock"])["locked"].is_array());
    shell(&master.path(""), "commit r master 'echo two >f'");
    master.run("zester-run", &["fileserver.update"]).expect_failure("fileserver.clear_lock");
    assert_eq!(runner(&master, &["fileserver.clear_lock", "remote=other*"]), "No locks were removed");
    assert_eq!(read(&mut minion, 1, "m/f", "base"), "one");
    let mut events = master.events();
    runner(&master, &["fileserver.clear_lock"]);
    assert_eq!(runner(&master, &["fileserver.update", "remotes=states"]), true);
    assert_eq!(read(&mut minion, 2, "m/f", "base"), "two");
    assert!(drain(&mut events).iter().any(|event| event.tag == "salt/fileserver/gitfs/update"));
    shell(&master.path(""), "commit r master 'echo three >f'");
    runner(&master, &["fileserver.clear_cache"]);
    assert_eq!([2, 3].map(|job| read(&mut minion, job, "m/f", "base")), ["two", "three"]);

    let id = format!("master {}", master.path("p").display());
    runner(&master, &["git_pillar.update"]);
    assert_eq!(runner(&master, &["git_pillar.update", "repo=secrets"]), json!({&id: null}));
    master.run("zester-run", &["git_pillar.update", "branch=dev"]).expect_failure("not found in ext_pillar");
    shell(&master.path(""), "mv p away; mv r gone");
    assert_eq!(
        master.run("zester-run", &["git_pillar.update", "--out=json"]).expect_failure("cannot be fetched").json(),
        json!({&id: false})
    );
    master.run("zester-run", &["fileserver.update"]).expect_failure("cannot be fetched");
}

#[test]
fn the_pillar_cache_serves_a_pillar_until_it_is_cleared_or_old_and_only_to_the_same_key() {
    let mut master = start("pillar_cache: true", ":");
    master.write("pillar/top.sls", "base: {'role:web': [match: grain, order: 2, web], '*': [all]}");
    let edit = |master: &Master, number: i64| _ = master.write("pillar/all.sls", format!("n: {number}"));
    let number = |minion: &mut Minion, fields: Dict| pillar(minion, fields).get("n").unwrap();
    let mut minion = master.minion("web1");
    assert_fails(&pillar(&mut minion, dict! {}), "Specified SLS 'all'");
    edit(&master, 1);
    assert_eq!(number(&mut minion, dict! { "pillar_override" => dict! { "n" => 7 } }), Value::from(7));
    assert_eq!(number(&mut minion, dict! {}), Value::from(1));
    edit(&master, 2);
    let overridden = pillar(&mut minion, dict! { "pillar_override" => dict! { "m" => 7 } });
    assert_eq!(overridden, Value::from(dict! { "n" => 1, "m" => 7 }));
    assert_eq!(number(&mut minion, dict! { "pillarenv" => "base" }), Value::from(2));
    assert_eq!(runner(&master, &["pillar.show_pillar_cache", "web*"]), json!({"web1": {"n": 1}}));
    assert_eq!(runner(&master, &["pillar.show_pillar", "web1"]), json!({"n": 2}));
    master.run("zester-run", &["pillar.show_pillar", "unknown", "role=web"]).expect_failure("Specified SLS 'web'");
    assert_eq!(
        runner(&master, &["pillar.show_top"]),
        json!({"base": {"*": ["all"], "role:web": [{"match": "grain"}, "web"]}})
    );

    master.restart();
    let mut minion = master.minion("web1");
    assert_eq!(number(&mut minion, dict! {}), Value::from(1));
    assert_eq!(number(&mut minion, dict! { "clean_cache" => true }), Value::from(2));
    edit(&master, 3);
    runner(&master, &["pillar.clear_pillar_cache", "pillarenv=dev"]);
    assert_eq!(number(&mut minion, dict! {}), Value::from(2));
    runner(&master, &["pillar.clear_pillar_cache"]);
    assert_eq!(number(&mut minion, dict! {}), Value::from(3));
    edit(&master, 4);
    assert_eq!(number(&mut master.minion_with_key("web1", &KEYS[1]), dict! {}), Value::from(4));

    master.write("master.d/sources.conf", "pillar_cache: true\npillar_cache_backend: memory\npillar_cache_ttl: 0.5");
    master.restart();
    let mut minion = master.minion("web1");
    assert_eq!(number(&mut minion, dict! {}), Value::from(4));
    edit(&master, 5);
    wait_until("its time is up", || number(&mut minion, dict! {}) == Value::from(5));
    assert!(!master.path("var/cache/zester/master/pillars").exists());
}

#[test]
fn a_minion_gets_git_files_and_a_gpg_secret_that_reaches_no_cache_or_log() {
    let settings = "fileserver_backend: [gitfs]\ngitfs_remotes: [/srv/states]\npillar_cache: true\n\
        ext_pillar: [cmd_yaml: cat /srv/secrets.yaml, gpg: {}]\ngitfs_update_interval: 9999";
    let mut fleet = Fleet::new(Vendor::Zester, settings);
    let seal = |master: &zester_testhost::TestHost, secret: &str| {
        master.sh(&format!("{GPG}echo \"password: $(echo {secret} | seal /etc/zester/gpgkeys)\" >/srv/secrets.yaml"));
    };
    fleet.master.sh(&format!("{GPG}keyring /etc/zester/gpgkeys"));
    seal(&fleet.master, "hunter2");
    fleet.add("web1", Vendor::Zester, "");
    fleet.form();
    fleet.json(&["web1", "state.apply", "db"]).expect_failure("the git remote '/srv/states' has never been fetched");

    let state = "echo \"/srv/out: {file.managed: [contents_pillar: password]}\" >db.sls";
    fleet.master.sh(&format!("{COMMIT}commit /srv/states master '{state}'; zester-run fileserver.update"));
    let applied = || {
        let reply = fleet.json(&["web1", "state.apply", "db"]).expect_success();
        assert!(!reply.says("hunter"), "{reply}");
        fleet.minion("web1").read("/srv/out")
    };
    assert_eq!(applied(), "hunter2\n");
    seal(&fleet.master, "hunter3");
    fleet.ask(&["web1", "saltutil.refresh_pillar", "clean_cache=False", "timeout=170"]);
    assert_eq!(applied(), "hunter2\n");
    fleet.ask(&["web1", "saltutil.refresh_pillar", "timeout=170"]);
    assert_eq!(applied(), "hunter3\n");

    for function in ["pillar.show_pillar", "pillar.show_pillar_cache"] {
        assert!(fleet.master.run("zester-run", &[function, "web1"]).says("<redacted>"));
    }
    assert!(fleet.master.run("zester-run", &["pillar.show_pillar", "web1", "unmask=True"]).says("hunter3"));
    assert_eq!(fleet.master.try_sh("grep -rl hunter /var/{cache,lib}/zester /run/daemon.log").stdout, "");
}
