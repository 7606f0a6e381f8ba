use zester_testhost::{Reply, json, wait_until};

use crate::{SOME_FAILED, Site, assert_says};

#[test]
fn each_bad_host_names_its_cause_and_stops_no_other() {
    let site @ Site { operator, host } = &Site::new();
    host.sh("cd /srv; mkdir -p full noexec open/zester-ssh arm; chmod 777 open/zester-ssh
        mount -t tmpfs -o size=1m,mode=755 full full; mount -t tmpfs -o noexec,mode=755 noexec noexec
        printf '#!/bin/sh\\necho Linux web1 riscv64' >arm/uname; chmod +x arm/uname
        useradd -m -p '*' -s /usr/sbin/nologin shut; install -D -o shut /root/.ssh/authorized_keys /home/shut/.ssh/authorized_keys
        echo 'echo Welcome; printf no-newline' >/root/.bashrc");
    operator.sh("echo 127.0.0.3 $(cat /root/.ssh/id_ed25519.pub) >>/root/.ssh/known_hosts");
    let cases = [
        ("stranger: 127.0.0.2", "The host key needs to be accepted"),
        ("changed: 127.0.0.3", "The host key has changed"),
        ("down: {host: 127.0.0.1, port: 1}", "Connection refused"),
        ("nobody: {host: 127.0.0.1, user: nobody}", "The login was refused"),
        ("shut: {host: 127.0.0.1, user: shut}", "did not start /bin/sh.\nThis account is currently not available"),
        ("full: {host: 127.0.0.1, thin_dir: /srv/full}", "its disk is full"),
        ("noexec: {host: 127.0.0.1, thin_dir: /srv/noexec}", "it is mounted noexec"),
        ("open: {host: 127.0.0.1, thin_dir: /srv/open}", "others can write to it"),
        ("proc: {host: 127.0.0.1, thin_dir: /proc/none}", "cannot be written"),
        ("riscv: {host: 127.0.0.1, set_path: '/srv/arm:$PATH'}", "/etc/zester/binaries/riscv64/zester-call"),
        ("hooked: {host: 127.0.0.1, ssh_pre_hook: exit 4}", "ssh_pre_hook failed with status 4"),
        ("windows: {winrm: true}", "`winrm` is not supported"),
        ("typo: {port: many}", "roster, line 14: `port` must be a whole number"),
    ];
    site.add_to_roster(&cases.map(|(entry, _)| entry).join("\n"));
    let reply = site.json("'*' test.ping");
    let returns = reply.json();
    assert_eq!((reply.status, &returns["web1"]), (SOME_FAILED, &json!(true)), "{reply}");
    cases.iter().for_each(|(entry, cause)| assert_says(&returns[entry.split(':').next().unwrap()], cause));
    assert_eq!(host.sh("find /srv/full /srv/noexec /srv/open -type f"), "");

    // The folder's build is the one for that host. This one needs a library that no host has.
    operator.write("/srv/main.c", "int main(void) { return 0; }");
    operator.sh("cd /srv; mkdir -p builds/riscv64; cc -shared -o libnewer.so -x c /dev/null
        cc -o builds/riscv64/zester-call main.c -Wl,--no-as-needed -L. -lnewer");
    let refused = site.ssh("--binaries /srv/builds riscv test.ping").expect_failure("cannot start on this host");
    assert!(refused.says("libnewer.so") && refused.says("/srv/builds/riscv64/zester-call"), "{refused}");

    host.sh("truncate -c -s 1000 $(find /var/cache/zester/ssh -size +1M)");
    assert_eq!(site.ask("test.ping"), true);

    site.ssh("-i -r stranger true").expect_success();
    site.ssh("-r stranger true").expect_success();
    site.ssh("-r changed true").expect_failure("The host key has changed");

    for (victim, cause) in
        [("sshd: root@notty", "The connection was dropped during the job"), ("--over-ssh", "zester ended on the host")]
    {
        operator.write("/srv/salt/wait.sh", "# a remark\ntouch /srv/begun; until [ -e /srv/go ]; do sleep 0.1; done");
        operator.write("/srv/salt/wait.sls", "salt://wait.sh: cmd.script\n/srv/after: file.touch");
        host.sh("rm -f /srv/{begun,go,after}");
        let job = site.spawn("web1 state.apply wait");
        wait_until("the job begins", || host.exists("/srv/begun"));
        host.sh(&format!(
            "kill -KILL $(ps -eo pid,comm,args | awk '$2 ~ /^(sshd|zester)/ && /{victim}/ {{ print $1 }}')"
        ));
        Reply::from(job.wait_with_output().unwrap()).expect_failure(cause);
        host.sh("touch /srv/go");
        wait_until("the job's files are gone", || {
            host.sh("find /var/cache/zester/ssh -maxdepth 1 -name 'job.*'").is_empty()
        });
        assert_eq!(host.exists("/srv/after"), victim.starts_with("sshd"));
    }

    host.write("/var/cache/zester/ssh/job.web1.1/left", "by a loss of power");
    assert_eq!(site.ask("state.runs").as_array().unwrap().len(), 2);
    assert!(!host.exists("/var/cache/zester/ssh/job.web1.1"));
}
