use zester_testhost::{TestHost, wait_until};

use crate::{assert_refused, host_with, sls};

fn serving() -> TestHost {
    let host = host_with(
        "mkdir /srv/www; cd /srv/www; echo served >file; echo other >other; sha512sum other file >sums
         openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
             -keyout /run/key.pem -out /run/cert.pem",
    );
    host.write("/run/server.py", include_str!("server.py")).sh("python3 /run/server.py >/run/server.log 2>&1 &");
    wait_until("the server listens", || host.exists("/run/statuses"));
    host
}

#[test]
fn a_download_is_verified_and_not_repeated() {
    let host = serving();
    let hash = host.sh("sha256sum </srv/www/file | cut -c-64");
    let states =
        sls(&format!("/t/f file.managed source: 'http://localhost:8080/moved/file', source_hash: sha256={hash}"));
    host.round_trip(&states, |host| assert_eq!(host.read("/t/f"), "served\n"));
    assert_eq!(host.read("/run/statuses"), "302\n200\n");
}

#[test]
fn the_cache_gets_what_is_asked_for_and_nothing_whose_signature_fails() {
    let (host, url) = (serving(), "http://localhost:8080/file");
    let cached = |more: &str| format!("'{url}': {{file.cached: [source_hash: 'http://localhost:8080/sums', {more}]}}");
    let path = || host.call(&["cp.is_cached", url]).local().as_str().unwrap().to_owned();
    host.apply(&cached("signature: true")).expect_failure("could not be verified");
    host.preview(&cached("")).expect_pending();
    assert_eq!(path(), "");
    host.apply(&cached("")).expect_changed();
    host.apply(&cached("")).expect_unchanged();
    assert_eq!(host.read(&path()), "served\n");
    host.apply(&format!("'{url}': file.not_cached")).expect_changed();
    assert_eq!(path(), "");
}

#[test]
fn a_source_list_skips_what_is_missing_and_a_checksum_file_gives_the_hash() {
    let states = sls("/t/f file.managed source: ['http://localhost:8080/none', 'http://localhost:8080/file'], \
        source_hash: 'http://localhost:8080/sums'");
    serving().round_trip(&states, |host| assert_eq!(host.read("/t/f"), "served\n"));
}

#[test]
fn an_etag_spares_the_download_until_the_content_changes() {
    let (host, states) = (serving(), sls("/t/f file.managed source: 'http://localhost:8080/file', use_etag: true"));
    host.apply(&states).expect_changed();
    host.apply(&states).expect_unchanged();
    host.write("/srv/www/file", "newer").apply(&states).expect_changed();
    assert_eq!((host.read("/t/f"), host.read("/run/statuses")), ("newer".into(), "200\n304\n200\n".into()));
}

#[test]
fn a_doubtful_download_is_never_installed() {
    let from = |id: &str, rest: &str| format!("/t/{id} file.managed source: {rest}");
    assert_refused(
        &serving(),
        &[
            (&from("a", "'http://localhost:8080/file'"), "please set source_hash"),
            (&from("b", &format!("'http://localhost:8080/file', source_hash: {}", "a".repeat(64))), "does not match"),
            (&from("c", "'http://localhost:8080/file', source_hash: sha256=abc"), "format is invalid"),
            (&from("d", "'http://localhost:8080/none', skip_verify: true"), "404"),
            (&from("e", "'http://localhost:8080/cut/file', skip_verify: true"), "cannot download"),
            (&from("f", "'https://localhost:8443/file', skip_verify: true"), "certificate"),
        ],
    );
}

#[test]
fn https_trusts_the_systems_certificates() {
    let (host, source) = (serving(), "source: 'https://localhost:8443/file', skip_verify: true");
    host.apply(&sls(&format!("/t/a file.managed {source}, verify_ssl: false"))).expect_changed();
    host.sh("cd /etc/ssl/certs; cat /run/cert.pem >>ca-certificates.crt");
    host.apply(&sls(&format!("/t/b file.managed {source}"))).expect_changed();
    assert_eq!(host.sh("cat /t/a /t/b"), "served\nserved");
}

#[test]
fn credentials_in_a_url_are_sent_and_never_shown() {
    let host = serving();
    host.sh("cd /srv; tar -czf www/a.tgz www/file");
    let reply = host.apply(&sls("
        /t/a file.managed source: 'http://ana:s3cr%40t@localhost:8080/private/file', skip_verify: true
        /t/b file.managed source: 'http://ana:s3cr-wrong@localhost:8080/private/file', skip_verify: true
        /t/c archive.extracted source: 'http://ana:s3cr%40t@localhost:8080/private/a.tgz', skip_verify: true"));
    assert!(!reply.expect_failure("401").says("s3cr"));
    assert_eq!(host.sh("cat /t/a /t/c/www/file"), "served\nserved");
    assert_eq!(host.try_sh("grep -r s3cr /var/lib/zester /var/cache/zester").status, 1);
}

#[test]
fn a_proxy_is_asked_for_the_url_unless_the_host_is_exempt() {
    let host = serving();
    let download = |variables: &str| {
        let state = "state.single file.managed /t/f source=http://localhost:8080/file skip_verify=true";
        host.sh(&format!("env -i PATH=$PATH {variables} zester-call --local {state} >&2; cat /t/f"))
    };
    assert_eq!(download("http_proxy=127.0.0.1:8080"), "as a proxy");
    assert_eq!(download("https_proxy=127.0.0.1:8080"), "served");
    assert_eq!(download("HTTP_PROXY=127.0.0.1:8080 no_proxy=localhost"), "served");
    host.configure("proxy_host: 127.0.0.1\nproxy_port: 8080");
    assert_eq!(download(""), "as a proxy");
}

#[test]
fn a_download_stops_at_endless_redirects_and_before_the_disk_is_full() {
    let host = serving();
    host.sh(
        "truncate -s 9M /srv/www/big; mkdir -p /var/cache/zester; mount -t tmpfs -o size=4m small /var/cache/zester",
    );
    let cases = [
        ("/t/a file.managed source: 'http://localhost:8080/loop', skip_verify: true", "redirect"),
        ("/t/b file.managed source: 'http://localhost:8080/big', skip_verify: true", "No space left for"),
    ];
    assert_refused(&host, &cases);
}
