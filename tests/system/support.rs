pub use zester_testhost::debs::{apt_host, build_debs, offer_servers, use_local_repository};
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

/// A host with the files of a set of packages that `make test` has downloaded. None of their scripts is run.
pub fn host_with_unpacked(set: &str) -> TestHost {
    let (host, debs) = (TestHost::new(), std::env::var("ZESTER_TEST_DEBS").expect("`make test` sets ZESTER_TEST_DEBS"));
    host.sh(&format!(
        "for deb in '{debs}/{set}'/*.deb; do dpkg-deb --fsys-tarfile $deb | tar -x --keep-directory-symlink -C /; done"
    ));
    host
}

/// Puts a bash script in the place of a program, so that nothing on the host can run the real one.
pub fn stand_in(host: &TestHost, program: &str, script: &str) {
    host.sh(&format!("rm -f /{{,usr/}}{{,s}}bin/{program}"));
    let path = format!("/usr/local/sbin/{program}");
    host.write(&path, format!("#!/bin/bash\n{script}\n")).sh(&format!("chmod +x {path}"));
}

/// The id of the latest run.
pub fn latest_run(host: &TestHost) -> String {
    call(host, "state.runs")[0]["id"].as_str().unwrap().to_owned()
}

/// Calls a function whose arguments have no spaces. It has to succeed.
#[track_caller]
pub fn call(host: &TestHost, line: &str) -> Json {
    host.call(&line.split(' ').collect::<Vec<_>>()).expect_success().local()
}
