//! The real tools work on a real store, whose policy is never loaded. Plain files stand in for the kernel's.

use zester_testhost::{TestHost, json};

use crate::support::{call, host_with_unpacked, latest_run, stand_in};

const SITE: &str = "
enforcing: selinux.mode
web_mail: {selinux.boolean: [value: on, persist: true]}
tcp/22: {selinux.port_policy_present: [sel_type: web_port_t]}
extra: {selinux.module: [install: true, source: 'salt://extra.cil', module_state: disabled]}
/srv/www(/.*)?: {selinux.fcontext_policy_present: [sel_type: web_t]}
/srv/www: {selinux.fcontext_policy_applied: [recursive: true]}
/srv/a key: {file.managed: [contents: new, selinux: {setype: web_t}]}
";

fn selinux_host() -> TestHost {
    let host = host_with_unpacked("selinux");
    host.write("/run/base.cil", include_str!("selinux.cil")).write("/srv/salt/extra.cil", "(type extra_t)");
    host.write("/etc/selinux/config", "# mode\nSELINUX=permissive\nSELINUXTYPE=least\n");
    host.sh("mkdir -p /var/lib/selinux /etc/selinux/least/{policy,contexts/files}; semodule --noreload --install /run/base.cil
        mount -t tmpfs none /sys/fs; mkdir -p /sys/fs/selinux/booleans; cd /sys/fs/selinux; printf 0 | tee enforce >booleans/web_mail
        mv /usr/sbin/setsebool /usr/lib; mkdir /srv/www; mount -t tmpfs none /srv/www
        touch /srv/www/page '/srv/a key'; ln -s page /srv/www/link
        setfattr -hn security.selinux -v system_u:object_r:etc_t:s0 /srv/www /srv/www/* '/srv/a key'");
    let set = r#"[[ $1 == -P ]] && exec /usr/lib/setsebool -N "$@"; tr fn 01 <<<${2:1} >/sys/fs/selinux/booleans/$1"#;
    stand_in(&host, "setsebool", set);
    // restorecon does nothing where SELinux is disabled. This is the same program, by the name under which it does.
    let restore =
        r#"setfiles -nv $([[ $3 == -F ]] && echo -F) /etc/selinux/least/contexts/files/file_contexts "${!#}""#;
    stand_in(&host, "restorecon", restore);
    host
}

#[test]
fn the_mode_the_policy_and_the_labels_are_changed_and_taken_back() {
    let host = selinux_host();
    let facts = || {
        host.sh("cd /sys/fs/selinux; head -qc 1 enforce booleans/*; echo; grep ^SELINUX= /etc/selinux/config; semodule -lfull | xargs
            stat -c %C /srv/www/{page,link} '/srv/a key' | cut -d: -f3 | xargs; cd /etc/selinux/least
            cat contexts/files/*.local /var/lib/selinux/least/active/{ports,booleans}.local 2>&- | grep '^[^#]' | tr -s ' ' || true")
    };
    let policy = || host.sh("cksum /etc/selinux/least/policy/*");
    let before = (facts(), policy());
    host.apply_with(SITE, &["test=True"]).expect_pending();
    assert_eq!(facts(), before.0);
    let applied = host.apply(SITE).expect_changed();
    let first = latest_run(&host);
    let wanted = r"11
SELINUX=enforcing
400 base cil 400 extra cil disabled
web_t web_t web_t
/srv/www(/.*)? system_u:object_r:web_t:s0
/srv/a\x20key system_u:object_r:web_t:s0
portcon tcp 22 system_u:object_r:web_port_t:s0
web_mail=1";
    assert_eq!(facts(), wanted);
    assert_eq!(applied.state("/srv/a key")["changes"]["selinux"], json!({"Old": "Type: etc_t", "New": "Type: web_t"}));
    host.apply(SITE).expect_unchanged();

    let removals = "tcp/22: selinux.port_policy_absent\n/srv/www(/.*)?: selinux.fcontext_policy_absent\nextra: selinux.module_remove";
    host.apply(removals).expect_changed();
    assert!(["portcon", "www(", "extra"].iter().all(|gone| !facts().contains(gone)));
    host.revert().expect_changed();
    assert_eq!(facts(), wanted);
    host.call(&["state.revert", &first]).expect_changed();
    assert_eq!((facts(), policy()), before);

    host.sh("umount /sys/fs");
    host.apply("enforcing: selinux.mode").expect_failure("disabled until the next boot");
    assert_eq!([call(&host, "selinux.getenforce"), call(&host, "selinux.getconfig")], ["Disabled", "Enforcing"]);
}
