use zester_testhost::{TestHost, json, wait_until};

#[test]
fn the_time_zone_is_set_and_undone() {
    let host = TestHost::new();
    host.round_trip("Asia/Tokyo: timezone.system", |host| assert_eq!(host.sh("date +%Z"), "JST"));
    host.apply("Mars/Olympus: timezone.system").expect_failure("Can't find a local timezone");
}

#[test]
fn a_locale_is_built_chosen_and_undone() {
    TestHost::new().round_trip("fy_NL: locale.present\nC.utf8: locale.system", |host| {
        assert_eq!(host.sh("LC_ALL=fy_NL date -d 2020-01-01 +%B"), "Jannewaris");
        assert!(host.read("/etc/locale.gen").contains("\nfy_NL UTF-8\n"));
        assert!(host.read("/etc/default/locale").contains("LANG=\"C.utf8\"\n"));
        assert!(!host.read("/etc/default/locale.bak").contains("C.utf8"));
    });
}

#[test]
fn a_locales_name_is_one_line() {
    TestHost::new().apply("two: {locale.present: [name: \"fy_NL\\nde_DE\"]}").expect_failure("line break");
}

#[test]
fn alternatives_are_offered_chosen_withdrawn_and_undone() {
    let host = TestHost::new();
    let offer = |path, priority| {
        format!(
            "{path}:\n  alternatives.install: [{{name: yes-no}}, {{link: /usr/bin/yes-no}}, {{path: {path}}}, {{priority: {priority}}}]\n"
        )
    };
    let (offers, status) = (offer("/bin/true", 20) + &offer("/bin/false", 10), || host.run("yes-no", &[]).status);
    host.round_trip(&offers, |_| assert_eq!(status(), 0));
    host.apply(&offers).expect_changed();
    host.round_trip("yes-no:\n  alternatives.remove: [{path: /bin/true}]", |_| assert_eq!(status(), 1));
    host.apply("yes-no:\n  alternatives.set: [{path: /bin/false}]").expect_changed();
    assert_eq!(host.call(&["alternatives.show_current", "yes-no"]).local(), "/bin/false");
    host.round_trip("yes-no: alternatives.auto", |_| assert_eq!(status(), 0));
}

#[test]
fn grains_are_stored_seen_by_later_states_and_undone() {
    let host = TestHost::new();
    host.write("/etc/zester/grains", "roles: [web, old]\n");
    let sls = "
site:rack:
  grains.present: [{value: 7}]
roles:
  grains.list_present: [{value: db}]
drop:
  grains.list_absent: [{name: roles}, {value: old}]
";
    host.round_trip(sls, |host| {
        assert_eq!(
            host.call(&["grains.item", "roles", "site"]).local(),
            json!({"roles": ["web", "db"], "site": {"rack": 7}})
        );
    });
    assert_eq!(host.read("/etc/zester/grains"), "roles: [web, old]\n");
    host.apply("roles:\n  grains.present: [{value: x}]").expect_failure("force=True");
}

/// Returns the key's base64.
fn new_key(host: &TestHost, path: &str) -> String {
    host.sh(&format!("ssh-keygen -q -t ed25519 -N '' -f {path}; cut -d' ' -f2 {path}.pub"))
}

#[test]
fn a_given_host_key_is_trusted_replaced_and_removed() {
    let host = TestHost::new();
    host.sh("useradd -m ops");
    let (old, new) = (new_key(&host, "/tmp/old"), new_key(&host, "/tmp/new"));
    let state = |key| {
        format!("git.example.test:\n  ssh_known_hosts.present: [{{user: ops}}, {{enc: ssh-ed25519}}, {{key: '{key}'}}]")
    };
    let trusted =
        || host.try_sh("ssh-keygen -F git.example.test -f ~ops/.ssh/known_hosts | grep '^|1|' | cut -d' ' -f3").stdout;
    host.apply(&state(&old)).expect_changed();
    assert_eq!(host.access("/home/ops/.ssh/known_hosts"), "600 ops:ops");
    host.round_trip(&state(&new), |_| assert_eq!(trusted().trim(), new));
    host.round_trip("git.example.test:\n  ssh_known_hosts.absent: [{user: ops}]", |host| {
        assert_eq!(trusted(), "");
        assert!(host.read("/home/ops/.ssh/known_hosts.old").contains(&old));
    });
    assert_eq!(trusted().trim(), old);
}

#[test]
fn a_given_host_key_hashes_the_whole_file_as_ssh_keygen_does() {
    let host = TestHost::new();
    let key = new_key(&host, "/tmp/key");
    let kept = format!("# ours\n*.example.test ssh-ed25519 {key}\n@cert-authority ca ssh-ed25519 {key}\n");
    let before = format!("{kept}one,192.0.2.1 ssh-ed25519 {key} old\n");
    host.write("/etc/ssh/ssh_known_hosts", &before);
    host.round_trip(&format!("Box: {{ssh_known_hosts.present: [enc: ssh-ed25519, key: '{key}']}}"), |host| {
        assert_eq!(host.read("/etc/ssh/ssh_known_hosts.old"), format!("{before}Box ssh-ed25519 {key}\n"));
        host.sh("cp /etc/ssh/ssh_known_hosts.old /tmp/theirs; ssh-keygen -H -f /tmp/theirs");
        let unsalted = |path| host.sh(&format!("sed 's/^|1|[^ ]*/hashed/' {path}"));
        assert_eq!(unsalted("/etc/ssh/ssh_known_hosts"), unsalted("/tmp/theirs"));
        for name in ["one", "192.0.2.1", "box"] {
            assert!(host.sh(&format!("ssh-keygen -F {name} -f /etc/ssh/ssh_known_hosts")).contains("|1|"));
        }
    });
}

#[test]
fn a_scanned_host_key_must_have_the_fingerprint() {
    let host = TestHost::new();
    let key = new_key(&host, "/tmp/key");
    let debs = std::env::var("ZESTER_TEST_DEBS").expect("`make test` sets ZESTER_TEST_DEBS");
    host.sh(&format!(
        "for deb in {debs}/{{openssh-server,libwrap0}}_*.deb; do if [ -e $deb ]; then dpkg -x $deb /opt/ssh; fi; done
        id sshd || useradd -r sshd; mkdir -p /run/sshd
        LD_LIBRARY_PATH=$(echo /opt/ssh/usr/lib/*-gnu*) /opt/ssh/usr/sbin/sshd -f /dev/null -h /tmp/key -p 2222"
    ));
    wait_until("sshd listens", || host.try_sh("ssh-keyscan -p 2222 127.0.0.1").says(&key));
    let state = |fingerprint: &str| {
        format!(
            "127.0.0.1:\n  ssh_known_hosts.present: [{{port: 2222}}, {{hash_known_hosts: false}}, {{timeout: 60}}, {{fingerprint: '{fingerprint}'}}]"
        )
    };
    host.apply(&state(&["00"; 32].join(":"))).expect_failure("none of their fingerprints match");
    host.round_trip(&state(&host.sh("ssh-keygen -lf /tmp/key.pub | cut -d' ' -f2")), |host| {
        assert_eq!(host.read("/etc/ssh/ssh_known_hosts"), format!("[127.0.0.1]:2222 ssh-ed25519 {key}\n"));
    });
}

#[test]
fn a_given_host_key_wins_over_a_fingerprint() {
    let host = TestHost::new();
    let key = new_key(&host, "/tmp/key");
    let sls = format!("box: {{ssh_known_hosts.present: [enc: ssh-ed25519, key: '{key}', fingerprint: 'aa:bb']}}");
    assert!(host.apply(&sls).expect_changed().says("'fingerprint' has no effect"));
    assert!(host.read("/etc/ssh/ssh_known_hosts").contains(&key));
}
