use zester_testhost::{TestHost, json};

use crate::support::call;

#[test]
fn each_state_leaves_what_setfacl_does_and_is_taken_back() {
    let host = TestHost::new();
    host.sh(
        "mkdir -p /srv/ours/below; cd /srv/ours; touch plain below/tool; chmod 750 below/tool; ln -s /etc/passwd link
        setfacl -m u:bin:rw,m:r plain; setfacl -m d:g:adm:rx,u:sys:rx below",
    );
    let lists = |top: &str| host.sh(&format!("cd {top}; find . ! -type l | sort | xargs getfacl"));
    let before = lists("/srv/ours");
    for (state, flags) in [
        ("present: [acl_type: user, acl_name: daemon, perms: rwX, recurse: true]", "-R -m u:daemon:rwX"),
        ("present: [acl_type: 'default:group', acl_name: '4242', perms: 5, recurse: true]", "-R -m d:g:4242:5"),
        ("present: [acl_type: user, acl_name: bin, perms: rw, recurse: true, force: true]", "-R -b -m u:bin:rw"),
        ("present: [acl_type: other, perms: '---']", "-m o::---"),
        ("list_present: [acl_type: group, acl_names: [adm, tty], perms: r]", "-m g:adm:r,g:tty:r"),
        ("list_absent: [acl_type: user, acl_names: [bin, sys, gone], recurse: true]", "-R -x u:bin,u:sys"),
        ("absent: [acl_type: 'd:group', acl_name: adm, recurse: true]", "-R -x d:g:adm"),
    ] {
        host.sh(&format!("rm -rf /tmp/theirs; cp -a /srv/ours /tmp/theirs; setfacl {flags} /tmp/theirs"));
        host.round_trip(&format!("/srv/ours: {{acl.{state}}}"), |_| {
            assert_eq!(lists("/srv/ours"), lists("/tmp/theirs"), "{state}")
        });
        assert_eq!(lists("/srv/ours"), before);
    }
    for (arguments, cause) in [
        ("acl_type: user, acl_name: gone", "User gone is not available"),
        ("acl_type: 'd:user', acl_name: bin", "Only directories"),
        ("acl_type: user, perms: all", "rwxX"),
    ] {
        host.apply(&format!("/srv/ours/plain: {{acl.present: [{arguments}]}}")).expect_failure(cause);
    }
    let masked = json!({"bin": {"octal": 4, "permissions": {"read": true, "write": false, "execute": false}}});
    assert_eq!(call(&host, "acl.getfacl /srv/ours/plain")["/srv/ours/plain"]["user"][1], masked);
    call(&host, "acl.modfacl user daemon rwx /srv/ours/plain");
    call(&host, "acl.delfacl user bin /srv/ours/plain");
    assert_eq!(
        host.sh("getfacl -cp /srv/ours/plain | xargs"),
        "user::rw- user:daemon:rwx group::r-- mask::rwx other::r--"
    );
    call(&host, "acl.wipefacls /srv/ours recursive=True");
    assert_eq!(host.sh("getfacl -Rsp /srv/ours"), "");
}
