//! Signing in to a remote, against real servers on the host's own loopback.

use zester_testhost::{Reply, TestHost, wait_until};

use crate::{prepare, set};

/// Fetches afresh, and insists that the secret is in no argument, message or file.
fn fetch(host: &TestHost, remote: &str) -> Reply {
    set(host, &format!("fileserver_backend: [gitfs]\ngitfs_remotes: [{remote}]")).sh("rm -rf /var/cache/zester");
    let call = "zester-call --local --out=json -l trace cp.get_file_str salt://f";
    let reply = host.try_sh(&format!("strace -f --seccomp-bpf -s 999 -e execve -o /run/started {call}"));
    assert!(host.read("/run/started").contains(r#""fetch""#));
    assert_eq!(host.try_sh("grep -r hunter /run/started /var/cache/zester").stdout, "");
    assert!(!reply.says("hunter"), "{reply}");
    reply
}

#[test]
fn a_password_reaches_the_server_and_nothing_else() {
    let host = TestHost::new();
    host.write("/run/server.py", include_str!("server.py"));
    prepare(&host, "commit r master 'echo one >f'; git -C r update-server-info; python3 /run/server.py &>/dev/null &");
    wait_until("the server listens", || host.try_sh(": </dev/tcp/127.0.0.1/8080").status == 0);
    let url = "127.0.0.1:8080/r/.git";
    let options = r#"[user: ana, password: "hunter2 $(id)/'", insecure_auth: true]"#;
    assert_eq!(fetch(&host, &format!("'http://{url}': {options}")).local(), "one\n");
    assert_eq!(fetch(&host, &format!("'http://ana:hunter2%20$(id)%2F%27@{url}'")).local(), "one\n");
    fetch(&host, &format!("'http://ana:hunter3@{url}'")).expect_failure("Authentication failed");
}

#[test]
fn a_key_with_a_passphrase_signs_in_to_a_known_host_only() {
    let host = TestHost::new();
    let debs = std::env::var("ZESTER_TEST_DEBS").unwrap();
    host.sh(&format!(
        "for deb in {debs}/{{openssh-server,libwrap0}}_*; do [[ ! -e $deb ]] || dpkg -x $deb /srv/ssh; done"
    ));
    prepare(
        &host,
        "commit r master 'echo one >f'; mkdir -p /run/sshd; id sshd &>/dev/null || useradd -r sshd
         ssh-keygen -qt ed25519 -N '' -f host; ssh-keygen -qt ed25519 -a 1 -N 'hunter2 $x' -f 'my key'
         cp 'my key.pub' allowed
         LD_LIBRARY_PATH=$(echo /srv/ssh/usr/lib/*-gnu) /srv/ssh/usr/sbin/sshd -f /dev/null -h /srv/host \
           -o ListenAddress=127.0.0.1:2222 -o AuthorizedKeysFile=/srv/allowed -o StrictModes=no",
    );
    wait_until("the server listens", || host.try_sh(": </dev/tcp/127.0.0.1/2222").status == 0);
    let remote =
        |passphrase| format!("'ssh://root@127.0.0.1:2222/srv/r': [privkey: /srv/my key, passphrase: {passphrase}]");
    fetch(&host, &remote("hunter2 $x")).expect_failure("Host key verification failed");
    host.sh("echo \"[127.0.0.1]:2222 $(cat /srv/host.pub)\" >/etc/ssh/ssh_known_hosts");
    assert_eq!(fetch(&host, &remote("hunter2 $x")).local(), "one\n");
    fetch(&host, &remote("hunter3")).expect_failure("Permission denied");
}
