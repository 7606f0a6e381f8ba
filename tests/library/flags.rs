use zester_testhost::{TestHost, json};

#[test]
fn a_protected_file_is_made_replaced_and_taken_back() {
    let host = TestHost::new();
    let flags = |path: &str| host.sh(&format!("lsattr -d {path} | cut -d' ' -f1 | tr -d -- -e"));
    let file = |more: &str| format!("/srv/key: {{file.managed: [{more}]}}");
    host.round_trip(&file("contents: one, attrs: i"), |_| assert_eq!(flags("/srv/key"), "i"));

    host.sh("echo one >/srv/key; chattr +id /srv/key");
    host.round_trip(&file("contents: two, mode: '0600', attrs: id"), |host| {
        assert_eq!((&*flags("/srv/key"), &*host.read("/srv/key")), ("id", "two\n"));
    });
    assert_eq!(flags("/srv/key"), "id");
    let changed = host.round_trip(&file("attrs: a"), |_| assert_eq!(flags("/srv/key"), "a"));
    assert_eq!(changed.state("/srv/key")["changes"], json!({"attrs": {"old": "id", "new": "a"}}));

    host.apply(&file("contents: two")).expect_failure("Operation not permitted");
    host.apply(&file("contents: two, attrs: id, check_cmd: 'false'")).expect_failure("check_cmd");
    host.apply(&file("attrs: ij")).expect_failure("Failed to change attributes to ij");
    host.apply(&file("attrs: z")).expect_failure("aAcCdDeijPsStTu");
    assert_eq!((&*flags("/srv/key"), &*host.read("/srv/key")), ("id", "one\n"));

    host.sh("mkdir -p /srv/tree/below; touch /srv/tree/below/file; ln -s /srv/key /srv/tree/link");
    host.call(&["file.chattr", "/srv/tree", "operator=add", "attributes=A", "flags=R"]).expect_success();
    assert_eq!(host.call(&["file.lsattr", "/srv/tree"]).local(), json!({"/srv/tree/below": ["A"]}));
    assert_eq!([flags("/srv/tree"), flags("/srv/tree/below/file"), flags("/srv/key")], ["A", "A", "id"]);
    host.sh("chattr +d /srv/tree");
    host.revert().expect_failure("is now 'dA', not 'A'");
    assert_eq!(flags("/srv/tree/below/file"), "");
}
