//! A rehearsal fetches packages and sources, and sends nothing else.

use zester_testhost::debs::apt_host;
use zester_testhost::wait_until;

use crate::rehearse;

const SITE: &str = "
shop: {pkg.installed: [refresh: true]}
source: {file.managed: [name: /srv/page, source: 'http://127.0.0.1:7002/page', skip_verify: true]}
post: {cmd.run: [name: curl -fsS -d order http://127.0.0.1:7001/posted]}
other: {cmd.run: [name: curl -fsS http://127.0.0.1:7002/other]}
tunnel: {cmd.run: [name: curl -fsS --proxytunnel http://127.0.0.1:7002/tunnelled]}
direct: {cmd.run: [name: curl -fsS --noproxy '*' http://127.0.0.1:7001/direct]}
";

#[test]
fn only_fetches_from_package_sources_and_named_hosts_get_out() {
    let host = apt_host("deb shop 1");
    host.write("/etc/apt/sources.list.d/local.list", "deb [trusted=yes] http://127.0.0.1:7001 ./\n");
    host.sh("cd /srv/repo; echo fetched | tee page >other
        for port in 7001 7002; do /usr/bin/python3 -uBm http.server -b 127.0.0.1 $port &>>/run/requests & done");
    wait_until("the servers listen", || host.try_sh("curl -fs 127.0.0.1:700{1,2}/ --fail-early").status == 0);

    let rehearsed = rehearse(&host, SITE);
    assert_eq!(rehearsed.state("shop")["rehearsal"]["files"]["/etc/shop.conf"], "created", "{rehearsed}");
    assert_eq!(rehearsed.state("source")["rehearsal"]["files"]["/srv/page"], "created", "{rehearsed}");
    for (id, refusal) in
        [("post", "POST 127.0.0.1:7001"), ("other", "GET 127.0.0.1:7002"), ("tunnel", "CONNECT 127.0.0.1:7002")]
    {
        let state = rehearsed.state(id);
        assert!(
            state["result"] == false && state["warnings"].to_string().contains(&format!("{refusal} was refused")),
            "{state}"
        );
    }
    assert_eq!(rehearsed.state("direct")["result"], false);
    let requests = host.read("/run/requests");
    assert!(["posted", "other", "tunnelled", "direct"].iter().all(|path| !requests.contains(path)), "{requests}");

    host.configure("rehearse_hosts: ['127.0.0.1:7002']");
    let named = rehearse(&host, "other: {cmd.run: [name: curl -fsS http://127.0.0.1:7002/other]}").expect_success();
    assert_eq!(named.state("other")["changes"]["stdout"], "fetched");

    // With a proxy of the host's own, the server is asked for the whole URL.
    host.write("/etc/apt/apt.conf.d/proxy", "Acquire::http::Proxy \"http://127.0.0.1:7002\";\n");
    rehearse(&host, "shop: {pkg.installed: [refresh: true]}");
    assert!(host.read("/run/requests").contains("GET http://127.0.0.1:7001/./InRelease"));
}
