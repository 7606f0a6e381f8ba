pub use zester_testhost::debs::{apt_host, build_debs, use_local_repository};
use zester_testhost::{Json, Reply, TestHost};

/// The one result of a run.
#[track_caller]
pub fn only(reply: &Reply) -> Json {
    let [state] = &reply.states()[..] else { unreachable!("expected one result: {reply}") };
    state.clone()
}

#[track_caller]
pub fn assert_says(reply: &Reply, text: &str) {
    assert!(reply.says(text), "expected {text:?}: {reply}");
}

/// A host with one of the programs that `make test` has downloaded.
pub fn host_with(package: &str) -> TestHost {
    let host = TestHost::new();
    offer_servers(&host);
    host.sh(&format!(
        "apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {package}"
    ));
    host
}

/// Lets apt install the servers that `make test` has downloaded.
pub fn offer_servers(host: &TestHost) {
    let debs = std::env::var("ZESTER_TEST_DEBS").expect("`make test` sets ZESTER_TEST_DEBS");
    use_local_repository(host);
    for deb in std::fs::read_dir(debs).unwrap().flatten().filter(|deb| deb.path().is_file()) {
        host.write(
            &format!("/srv/repo/{}", deb.file_name().display()).replace('%', "_"),
            std::fs::read(deb.path()).unwrap(),
        );
    }
    build_debs(host, "");
}
