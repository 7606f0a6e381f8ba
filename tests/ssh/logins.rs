use zester_testhost::{Reply, json, wait_until};

use crate::{SOME_FAILED, Site, assert_says};

const PASSWORD: &str = "it's $a \\ pass";

#[test]
fn passwords_passphrases_and_sudo_work_and_are_in_no_command_line() {
    let site @ Site { operator, host } = &Site::new();
    host.write("/run/passwords", format!("ana:{PASSWORD}\nbo:other\ncy:other\n"));
    host.sh("for user in ana bo cy; do useradd -m -s /bin/sh $user; done; chpasswd </run/passwords; rm /run/passwords
        install -D -o bo /root/.ssh/authorized_keys /home/bo/.ssh/authorized_keys
        install -D -o cy /root/.ssh/authorized_keys /home/cy/.ssh/authorized_keys");
    host.write("/etc/sudoers", "Defaults !fqdn\nana ALL=(ALL) ALL\nbo ALL=(ALL) ALL\ncy ALL=(root) NOPASSWD: ALL\n");
    operator.write("/run/password", PASSWORD);

    let job = r#"--out=json --sudo --passwd "$(cat /run/password)" ana@127.0.0.1 cmd.run \
        'id -un; touch /srv/begun; until [ -e /srv/go ]; do sleep 0.1; done'"#;
    let mut job = site.spawn(job);
    wait_until("the job begins", || host.exists("/srv/begun") || job.try_wait().unwrap().is_some());
    let processes = operator.sh("ps -eww -o args") + &host.sh("ps -eww -o args");
    host.sh("touch /srv/go");
    assert_eq!(Reply::from(job.wait_with_output().unwrap()).expect_success().json(), json!({"127.0.0.1": "root"}));
    assert!(processes.contains("--passwd ***") && processes.contains("--over-ssh"), "{processes}");
    assert!(!processes.contains("$a"), "{processes}");
    assert_eq!(site.traces_of("$a \\ pass"), "");

    operator.sh("ssh-keygen -qt ed25519 -a 1 -N 'open sesame' -f '/srv/my key'");
    host.sh(&format!("echo '{}' >>/root/.ssh/authorized_keys", operator.sh("cat '/srv/my key.pub'")));
    site.add_to_roster(
        "s-free: {host: 127.0.0.1, user: cy, sudo: true}
s-asks: {host: 127.0.0.1, user: bo, sudo: true}
s-wrong: {host: 127.0.0.1, user: bo, sudo: true, passwd: mistaken}
s-barred: {host: 127.0.0.1, user: cy, passwd: other, sudo: true, sudo_user: ana}
s-locked: {host: 127.0.0.1, priv: /srv/my key, priv_passwd: open sesame, identities_only: true}
s-refused: {host: 127.0.0.1, user: ana, passwd: mistaken}",
    );
    let reply = site.json("'s-*' cmd.run 'id -un' -l debug");
    let returns = reply.json();
    assert_eq!(
        (reply.status, &returns["s-free"], &returns["s-locked"]),
        (SOME_FAILED, &json!("root"), &json!("root")),
        "{reply}"
    );
    assert_says(&returns["s-asks"], "sudo wants a password");
    assert_says(&returns["s-wrong"], "sudo refused the password");
    assert_says(&returns["s-barred"], "not allowed to execute");
    assert_says(&returns["s-refused"], "The login was refused");
    assert!(!reply.says("mistaken") && !reply.says("sesame"), "{reply}");

    operator.write("/root/.ssh/config", "Host gate\nHostName 127.0.0.2\nHostKeyAlias 127.0.0.1\n");
    // The jump host would take the password too, but must not be given it.
    let jump = r#"--passwd "$(cat /run/password)" --ssh-option ProxyJump=ana@gate -r ana@127.0.0.1 true"#;
    site.ssh(jump).expect_failure("Permission denied");
    assert!(site.ssh(&jump.replace("=ana@", "=root@")).expect_success().says("retcode"));

    operator.sh(
        "mkdir -p /etc/zester/pki/master/ssh; ssh-keygen -qt ed25519 -N '' -f /etc/zester/pki/master/ssh/salt-ssh.rsa",
    );
    for _ in 0..2 {
        site.ssh(r#"--key-deploy --passwd "$(cat /run/password)" -r ana@127.0.0.1 true"#).expect_success();
    }
    assert_eq!(host.read("/home/ana/.ssh/authorized_keys").lines().count(), 1);
    assert_eq!(site.json("ana@web1 cmd.run 'id -un'").json(), json!({"web1": "ana"}));
    assert_eq!(host.access("/home/ana/.cache/zester/ssh"), "700 ana:ana");
}
