use zester_testhost::json;

use crate::{host_with, listing};

#[test]
fn templates_can_ask_about_files() {
    let host = host_with(
        r"mkdir -p d/sub; printf 'a=1\n#b=2\n' >d/f.conf; touch d/sub/g.conf; chown daemon d/f.conf; ln -s d link",
    );
    let questions = [
        ("file_exists('/t/d')", json!(false)),
        ("directory_exists('/t/link')", json!(true)),
        ("readlink('/t/link')", json!("d")),
        ("dirname('/a/b/')", json!("/a/b")),
        ("basename('/a/b')", json!("b")),
        ("join('a', '/b', 'c')", json!("/b/c")),
        ("normpath('/a/../../b/./c/')", json!("/b/c")),
        ("search('/t/d/f.conf', '^#b')", json!(true)),
        ("contains('/t/none', 'a')", json!(false)),
        ("contains_regex('/t/d/f.conf', '^b', '#')", json!(true)),
        ("grep('/t/d/*.conf', 'A=', '-i').stdout", json!("a=1")),
        ("find('/t/d', name='*.conf', type='f')", json!(["/t/d/f.conf", "/t/d/sub/g.conf"])),
        ("find('/t/d', maxdepth=1, size='-9', owner='daemon', print='name,size')", json!([["f.conf", 9]])),
        ("readdir('/t/d')", json!([".", "..", "f.conf", "sub"])),
        ("get_user('/t/d/f.conf')", json!("daemon")),
        ("get_mode('/t/d')", json!("0755")),
        ("stats('/t/link', follow_symlinks=False).type", json!("link")),
        ("check_hash('/t/d/sub/g.conf', 'md5=d41d8cd98f00b204e9800998ecf8427e')", json!(true)),
        ("user_to_uid('ghost')", json!("")),
    ];
    let template: String = questions.iter().map(|(call, _)| format!("{{{{ salt.file.{call} | json }}}}\n")).collect();
    host.write("/srv/salt/q", template)
        .apply("/t/out: {file.managed: [source: salt://q, template: jinja]}")
        .expect_changed();
    let answers = host.read("/t/out");
    assert_eq!(answers.lines().count(), questions.len());
    for ((call, wanted), answer) in questions.iter().zip(answers.lines()) {
        assert_eq!(&answer.parse::<zester_testhost::Json>().unwrap(), wanted, "{call}");
    }
}

#[test]
fn the_everyday_writers_change_the_host() {
    let host = host_with("");
    for call in [
        "mkdir /t/d mode=700",
        "write /t/d/f one",
        "append /t/d/f two",
        "replace /t/d/f one 1 backup=False",
        "set_mode /t/d/f 0600",
        "chown /t/d/f daemon adm",
        "copy /t/d/f /t/copy",
        "rename /t/copy /t/moved",
        "symlink moved /t/link",
        "touch /t/empty",
        "remove /t/d",
    ] {
        host.call(&format!("file.{call}").split(' ').collect::<Vec<_>>()).expect_success();
    }
    assert_eq!(listing(&host, "/t"), "empty 644 root, link>moved, moved 600 daemon");
    assert_eq!(host.read("/t/link"), "1\ntwo\n");
}

#[test]
fn edits_links_and_hosts_entries_are_functions_too() {
    let host = host_with("printf 'a\\n#b\\n' > conf; mkdir hollow full; touch full/f");
    let calls: [&[&str]; 10] = [
        &["file.comment", "/t/conf", "^a"],
        &["file.uncomment", "/t/conf", "^b"],
        &["file.line", "/t/conf", "c", "mode=insert", "location=end"],
        &["file.blockreplace", "/t/conf", "from", "to", "d", "append_if_not_found=True"],
        &["file.link", "/t/conf", "/t/twin"],
        &["file.rmdir", "/t/hollow"],
        &["hosts.set_host", "192.0.2.7", "one two"],
        &["hosts.add_host", "192.0.2.7", "three"],
        &["hosts.add_host", "192.0.2.7", "three"],
        &["hosts.rm_host", "192.0.2.7", "one"],
    ];
    for call in calls {
        host.call(call).expect_success();
    }
    assert_eq!(host.read("/t/twin"), "#a\nb\nc\nfrom\nd\nto\n");
    assert_eq!(host.sh("grep 192.0.2.7 /etc/hosts | xargs"), "192.0.2.7 two three");
    host.call(&["file.rmdir", "/t/full"]).expect_failure("not empty");
    assert!(host.exists("/t/full/f") && !host.exists("/t/hollow"));
}
