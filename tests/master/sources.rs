//! Git and external pillars on the master, and what a minion cannot do with them.

use std::path::{Path, PathBuf};
use std::process::Command;

use zester_testhost::sources::COMMIT;
use zester_testhost::wait_until;
use zester_value::{Dict, Value, dict};
use zester_wire::file_view;

use crate::harness::{Master, Minion};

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
