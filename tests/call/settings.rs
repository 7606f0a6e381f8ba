//! The settings that limit what a host runs, and where it logs.

use zester_testhost::TestHost;

#[test]
fn a_disabled_module_is_out_of_every_callers_reach() {
    let host = TestHost::new();
    host.configure("disable_modules: [cmdmod, user]");
    host.write("/srv/salt/_modules/own.py", "def run():\n    return __salt__['cmd.run']('touch /run/ran')");
    let before = host.snapshot();
    host.call(&["cmd.run", "touch /run/ran"]).expect_failure("`disable_modules` has the module cmd");
    host.call(&["user.present", "ana"]).expect_failure("`disable_modules` has the module user");
    host.call(&["own.run"]).expect_failure("cmd.run");
    host.assert_is(&before);
    for sls in [
        "touch /run/ran: cmd.run",
        "{{ salt['cmd.run']('touch /run/ran') }}",
        "a: {module.run: [cmd.run: [touch /run/ran]]}",
        "a: {test.nop: [onlyif: [{fun: cmd.run, args: [touch /run/ran]}]]}",
        "/run/made: {file.touch: [unless: touch /run/ran]}",
    ] {
        host.apply(sls).expect_failure("disable_modules");
    }
    assert!(!host.exists("/run/ran") && !host.exists("/run/made"));
    assert!(!host.call(&["sys.list_modules"]).local().as_array().unwrap().contains(&"cmd".into()));

    host.write("/etc/zester/minion", "whitelist_modules: [own, state]\nwhitelist_state_modules: [file]");
    host.call(&["cmd.run", "true"]).expect_failure("`whitelist_modules` lacks the module cmd");
    host.apply("{{ salt['cmd.run']('true') }}").expect_failure("whitelist_modules");
    host.apply("touch /run/ran: cmd.run").expect_failure("`whitelist_state_modules` lacks the module cmd");
    assert!(!host.exists("/run/ran"));
    host.apply("/srv/made: {file.touch: [onlyif: 'true']}").expect_changed();
    host.call(&["own.run"]).expect_success();
    assert!(host.exists("/run/ran"));
}

#[test]
fn the_log_file_has_its_own_level_and_survives_a_rotation() {
    let host = TestHost::new();
    host.configure("log_file: /var/log/zester/minion\nlog_level_logfile: info");
    let sls = "first: test.nop\nmv /var/log/zester/minion /var/log/zester/minion.1: cmd.run\nlast: test.nop";
    assert_eq!(host.apply(sls).expect_success().stderr, "");
    let [old, new] = ["/var/log/zester/minion.1", "/var/log/zester/minion"].map(|path| host.read(path));
    assert!(old.contains("state=first") && !old.contains("state=last") && new.contains("state=last"), "{old}{new}");
    assert_eq!(host.access("/var/log/zester/minion"), "640 root:root");
    let unusable = host.call(&["--log-file", "tcp://127.0.0.1:514", "test.ping"]).expect_success();
    assert!(unusable.says("nothing is logged to tcp://"), "{unusable}");

    let syslog = "import socket, subprocess\n\
        for family, address, url in (socket.AF_UNIX, '/run/syslog', 'file:///run/syslog/LOG_DAEMON'), \
                (socket.AF_INET, ('127.0.0.1', 514), 'udp://127.0.0.1'):\n  \
            server = socket.socket(family, socket.SOCK_DGRAM); server.bind(address); server.settimeout(120)\n  \
            subprocess.run(['zester-call', '--local', '--log-file', url, 'log.error', 'hello'], capture_output=True)\n  \
            entry = server.recv(1000); print(entry[:10].decode(), entry[-5:].decode())";
    assert_eq!(host.run("python3", &["-c", syslog]).expect_success().stdout, "<27>zester hello\n<11>zester hello\n");
}
