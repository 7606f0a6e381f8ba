use zester_testhost::{TestHost, json};

use crate::support::only;

fn answers(host: &TestHost) -> String {
    host.sh("grep -h -A4 '^Name: zapp/' /var/cache/debconf/{config,passwords}.dat | grep ^Value | sort || true")
}

#[test]
fn answers_are_set_once_and_reverted_and_a_password_is_never_shown() {
    let host = TestHost::new();
    host.sh("echo zapp zapp/port string 80 | debconf-set-selections");
    let sls = "zapp:
      debconf.set:
        - data:
            zapp/port: {type: string, value: 8080}
            zapp/tls: {type: boolean, value: true}
            zapp/secret: {type: password, value: hunter2}";
    let changes = json!({"zapp/port": "8080", "zapp/tls": "true", "zapp/secret": "(password hidden)"});
    assert_eq!(only(&host.preview(sls).expect_pending())["changes"], changes);
    assert_eq!(only(&host.apply(sls))["changes"], changes);
    assert_eq!(answers(&host), "Value: 8080\nValue: hunter2\nValue: true");
    host.apply(sls).expect_unchanged();
    assert_eq!(host.call(&["debconf.show", "zapp"]).local()[0], json!(["zapp/port", "string", "8080"]));
    assert!(!host.revert().expect_changed().says("hunter2"));
    assert_eq!(answers(&host), "Value: 80");
}

#[test]
fn a_file_of_selections_is_rendered_and_a_bad_line_is_named() {
    let host = TestHost::new();
    let sls = "a: {debconf.set_file: [source: 'salt://answers', template: jinja, context: {port: 81}]}";
    host.write("/srv/salt/answers", "# ports\r\nzapp\tzapp/port  string {{ port }} \\\r\nand 82\r\n");
    host.apply(sls).expect_changed();
    assert_eq!(answers(&host), "Value: 81 and 82");
    host.apply(sls).expect_unchanged();
    host.write("/srv/salt/answers", "zapp zapp/new strung 1").apply(sls).expect_failure("strung");
    host.write("/srv/salt/answers", "\nzapp zapp/port\n").apply(sls).expect_failure("salt://answers:2");
}
