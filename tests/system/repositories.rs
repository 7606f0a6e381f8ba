use std::process::Stdio;

use zester_testhost::{TestHost, wait_until};

use crate::support::{apt_host, build_debs, call};

const LIST: &str = "/etc/apt/sources.list.d/local.list";

/// Signs `/srv/repo`, leaves the key in `/srv/salt/key.asc` and apt without sources, and gives the key's id.
fn sign(host: &TestHost) -> String {
    host.sh(r#"export GNUPGHOME=$(mktemp -d); cd /srv/repo; rm /etc/apt/sources.list.d/*; mkdir -p /srv/salt
        gpg -q --batch --passphrase '' --quick-generate-key test ed25519 sign 2>/dev/null
        printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" $(sha256sum <Packages | cut -c-64) $(stat -c %s Packages) |
          gpg --clearsign >InRelease
        gpg --armor --export >/srv/salt/key.asc
        gpg --with-colons --list-keys 2>/dev/null | awk -F: '/^fpr/ {print $10}'"#)
}

#[test]
fn a_signed_repository_is_added_with_its_key_in_either_format() {
    let host = apt_host("deb zapp 1.0");
    sign(&host);
    for file in ["new.list", "new.sources"] {
        let sls = format!(
            "'deb [signed-by=/etc/keys/test.gpg] file:/srv/repo ./':
              pkgrepo.managed: [file: /etc/apt/sources.list.d/{file}, key_url: 'salt://key.asc', umask: '077']"
        );
        host.round_trip(&sls, |host| {
            assert_eq!(host.call(&["pkg.latest_version", "zapp", "refresh=False"]).local(), "1.0");
            assert_eq!(host.access("/etc/keys/test.gpg"), "644 root:root");
        });
    }
    let unsigned = "'deb file:/srv/repo ./': pkgrepo.managed";
    host.sh("rm -rf /var/lib/apt/lists/*");
    host.apply(unsigned).expect_failure("NO_PUBKEY");
    host.apply("'deb file:/srv/x ./': {pkgrepo.managed: [key_text: '<html>']}")
        .expect_failure("not an OpenPGP public key");
}

#[test]
fn a_key_server_is_trusted_only_for_the_key_that_was_asked_for() {
    let host = apt_host("deb zapp 1.0");
    let id = sign(&host);
    host.sh("mkdir -p /tmp/www/pks; cp /srv/salt/key.asc /tmp/www/pks/lookup");
    let mut server = host.command("python3");
    let mut server =
        server.args(["-m", "http.server", "-d", "/tmp/www", "11371"]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the key server answers", || host.try_sh("curl -s 127.0.0.1:11371").status == 0);
    let sls = |id: &str| {
        format!("'deb file:/srv/repo ./': {{pkgrepo.managed: [keyid: '{id}', keyserver: 'hkp://127.0.0.1']}}")
    };
    host.apply(&sls("0123456789ABCDEF")).expect_failure("did not send the key");
    let before = host.snapshot();
    host.apply(&sls(&id)).expect_changed();
    host.apply(&format!("'deb file:/srv/repo ./': {{pkgrepo.absent: [keyid: '{id}']}}")).expect_changed();
    host.assert_is(&before);
    drop(host);
    server.wait().unwrap();
}

#[test]
fn a_source_is_changed_where_it_is_and_other_lines_stay() {
    let host = apt_host("deb zapp 1.0");
    host.write(LIST, "# mine\r\n#deb http://a/ one main\r\ndeb  http://b two main extra # note\r\n");
    host.apply("'deb http://b/ two extra main': pkgrepo.managed").expect_unchanged();
    host.round_trip(
        "'deb http://a one main': {pkgrepo.managed: [architectures: 'amd64,arm64', refresh: false]}",
        |host| {
            assert_eq!(
                host.read(LIST),
                "# mine\r\ndeb [arch=amd64,arm64] http://a one main\r\ndeb  http://b two main extra # note\r\n"
            );
        },
    );
    host.round_trip("'deb http://b two extra': pkgrepo.absent", |host| {
        assert_eq!(host.read(LIST), "# mine\r\n#deb http://a/ one main\r\ndeb http://b two main #note\r\n");
    });
    let clean =
        format!("'deb http://c three main': {{pkgrepo.managed: [file: {LIST}, clean_file: true, refresh: false]}}");
    host.round_trip(&clean, |host| assert_eq!(host.read(LIST), "deb http://c three main\r\n"));
    host.apply("nonsense: pkgrepo.managed").expect_failure("must be the complete repo entry");
}

#[test]
fn one_suite_leaves_a_stanza_that_has_several() {
    let host = apt_host("deb zapp 1.0");
    let path = "/etc/apt/sources.list.d/both.sources";
    let stanza =
        |suites| format!("# kept\nTypes: deb\nURIs: http://a\nSuites: {suites}\nComponents: main\nSigned-By: /k\n");
    host.write(path, stanza("one two"));
    host.round_trip("'deb http://a two main': pkgrepo.absent", |host| assert_eq!(host.read(path), stanza("one")));
    assert_eq!(host.call(&["pkg.list_repos"]).local()["http://a"][1]["line"], "deb [signed-by=/k] http://a two main");
}

#[test]
fn a_list_written_by_another_state_brings_a_second_refresh() {
    let host = apt_host("deb zapp 1.0");
    build_debs(&host, "cp -r /srv/repo /srv/second; rm /srv/repo/*; deb ztool 1.0");
    let sls = "ztool: pkg.installed
/etc/apt/sources.list.d/second.list: {file.managed: [contents: 'deb [trusted=yes] file:/srv/second ./']}
zapp: pkg.installed";
    host.apply(sls).expect_changed();
    assert!(host.exists("/etc/zapp.conf"));
}

#[test]
fn the_functions_add_and_remove_a_repository_and_its_key() {
    let host = apt_host("deb zapp 1.0");
    let (fingerprint, line) = (sign(&host), "deb file:/srv/repo ./");
    let (before, id) = (host.snapshot(), &fingerprint[24..]);
    host.call(&["pkg.mod_repo", line, "file=/etc/apt/sources.list.d/own.list"]).expect_failure("NO_PUBKEY");
    call(&host, "pkg.add_repo_key salt://key.asc");
    assert_eq!(call(&host, "pkg.get_repo_keys")[id]["fingerprint"], fingerprint);
    assert_eq!(host.call(&["pkg.mod_repo", line, "comments=ours"]).local()[line]["line"], format!("{line} #ours"));
    assert_eq!(call(&host, "pkg.latest_version zapp"), "1.0");
    assert!(host.call(&["pkg.del_repo", line]).expect_success().says("own.list containing repo"));
    host.call(&["pkg.del_repo", line]).expect_failure("doesn't exist");
    call(&host, &format!("pkg.del_repo_key keyid='{id}'"));
    host.assert_is(&before);
}
