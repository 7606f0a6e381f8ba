//! Files, templates, directories and links, and the rules that keep them safe.

use zester_testhost::{TestHost, json};

use crate::*;

#[test]
fn new_entries_get_the_default_owners_and_modes() {
    let host = TestHost::new();
    host.write("/srv/salt/raw.bin", b"\xff{{ kept }}").save(
        "id: dir, type: directory, with: {path: /srv/d}
        id: empty, type: file, with: {path: /srv/d/empty, owner: daemon}
        id: copy, type: file, with: {path: /srv/d/copy, source: raw.bin}
        id: private, type: file, sensitive: true, with: {path: /srv/d/private, content: x}
        id: link, type: link, with: {path: /srv/d/link, target: ../elsewhere}",
    );
    assert_eq!(host.verb("plan", 0).outcomes(), [FORESEEN; 5]);
    let applied = host.cycle(|host| {
        let found = ["", "/empty", "/copy", "/private"].map(|name| host.access(&format!("/srv/d{name}")));
        assert_eq!(found, ["755 root:root", "644 daemon:daemon", "644 root:root", "600 root:root"]);
        assert_eq!(host.read_bytes("/srv/d/copy"), b"\xff{{ kept }}");
        assert_eq!(host.sh("readlink /srv/d/link"), "../elsewhere");
    });
    assert_eq!(applied.outcomes(), [CHANGED; 5]);
}

#[test]
fn existing_entries_keep_what_is_not_declared() {
    let host = TestHost::new();
    host.sh("cd /srv; printf 'a\\nb\\na\\n' | tee text >meta; chown daemon:adm text; chmod 640 text; ln -s old link");
    host.save(
        r#"id: text, type: file, with: {path: /srv/text, content: "a\nb\n", group: daemon}
        id: meta, type: file, with: {path: /srv/meta, mode: "0600"}
        id: link, type: link, with: {path: /srv/link, target: new}"#,
    );
    let applied = host.cycle(|host| {
        assert_eq!([host.access("/srv/text"), host.read("/srv/meta")], ["640 daemon:daemon", "a\nb\na\n"]);
        assert_eq!(host.sh("readlink /srv/link"), "new");
    });
    assert_eq!(applied.resources()[0]["diff"], json!({"type": "text", "removed": ["a"], "added": []}));
    assert_eq!(applied.resources()[0]["notes"], json!(["group: adm -> daemon"]));
    assert_eq!(
        applied.resources()[1]["diff"],
        json!({"type": "summary", "current": "mode: 0644", "desired": "mode: 0600"})
    );
}

#[test]
fn absent_removes_a_file_a_link_and_a_directory_that_is_then_empty() {
    let host = TestHost::new();
    host.sh("mkdir /srv/d; echo kept | tee /srv/d/file >/srv/target; ln -s /srv/target /srv/d/link");
    host.save(
        "id: file, type: file, with: {path: /srv/d/file, state: absent}
        id: link, type: link, with: {path: /srv/d/link, state: absent}
        id: dir, type: directory, with: {path: /srv/d, state: absent}",
    );
    host.cycle(|host| assert!(!host.exists("/srv/d") && host.exists("/srv/target")));
}

#[test]
fn another_kind_of_thing_at_the_path_is_refused_and_never_followed() {
    let host = TestHost::new();
    host.sh("cd /srv; mkdir dir; touch file dir/inside; ln -s file link");
    for (kind, fields, cause) in [
        ("file", "/srv/link, content: x", "is a link, not a file"),
        ("file", "/srv/dir, state: absent", "is a directory, not a file"),
        ("directory", "/srv/file", "is a file, not a directory"),
        ("directory", "/srv/dir, state: absent", "is not empty"),
        ("link", "/srv/file, target: x", "is a file, not a link"),
        ("link", "/srv/file, state: absent", "is a file, not a link"),
    ] {
        host.refuses(&format!("id: a, type: {kind}, with: {{path: {fields}}}"), cause);
    }
    assert_eq!(drift(&host.verb("audit", 7).resources()[0]), "type");
}

#[test]
fn every_folder_above_must_be_real_and_writable_by_root_alone() {
    let host = TestHost::new();
    host.sh("cd /srv; mkdir -p theirs/below shared acl real; chown daemon theirs; chmod 775 shared
        setfacl -m u:daemon:rwx acl; ln -s real link");
    for (folder, cause) in [
        ("/srv/theirs/below", "/srv/theirs belongs to another account"),
        ("/srv/shared", "can be written to by others"),
        ("/srv/acl", "can be written to by others"),
        ("/tmp", "can be written to by others"),
        ("/srv/link", "is a link"),
        ("/srv/missing", "/srv/missing does not exist"),
    ] {
        host.refuses(&format!("id: a, type: file, with: {{path: {folder}/new}}"), cause);
    }
    host.refuses("id: a, type: directory, with: {path: /srv/one/two}", "/srv/one does not exist");
}

#[test]
fn a_plan_notes_a_refusal_that_an_earlier_change_may_alter() {
    let host = TestHost::new();
    host.sh("mkdir -m 777 /srv/open");
    host.save(
        "id: close, type: directory, with: {path: /srv/open, mode: '0755'}
        id: inside, type: file, with: {path: /srv/open/new}",
    );
    assert!(host.verb("plan", 0).column("notes")[1].contains("which an earlier change may alter"));
    assert_eq!(host.verb("apply", 0).column("notes"), ["[]", "[]"]);
}

#[test]
fn content_is_replaced_only_if_acl_and_attributes_can_be_carried_over() {
    let host = TestHost::new();
    let attributes = || host.sh("getfattr --absolute-names -d -m - -e hex /srv/a");
    host.write("/srv/a", "old").save("id: a, type: file, with: {path: /srv/a, content: new}");
    host.sh("setfacl -m u:daemon:r /srv/a; setfattr -n user.note -v kept /srv/a
        setfattr -n security.capability -v 0x0100000200200000000000000000000000000000 /srv/a");
    let (before, snapshot) = (attributes(), host.snapshot());
    let unable = host.try_sh(&format!("setpriv --bounding-set -setfcap zester-call --local recipe.apply {RECIPE}"));
    assert_eq!(unable.status, 5, "{unable}");
    host.assert_is(&snapshot);
    host.verb("apply", 0);
    assert_eq!((host.read("/srv/a"), attributes()), ("new".into(), before));
}

#[test]
fn a_file_that_is_a_mount_point_is_never_written_in_place() {
    let host = TestHost::new();
    host.sh("echo old | tee /srv/a >/srv/b; mount --bind /srv/b /srv/a");
    host.refuses("id: a, type: file, with: {path: /srv/a, content: new}", "is a mount point");
}

#[test]
fn the_resource_states_keep_their_rules_outside_a_recipe() {
    let host = TestHost::new();
    host.sh("mkdir /srv/dir; touch /srv/dir/inside; ln -s dir /srv/link");
    let before = host.snapshot();
    for (call, cause) in [
        ("resource.directory /srv/dir state=absent", "is not empty"),
        ("resource.directory /srv/link/ mode=0700", "no empty"),
        ("resource.directory /srv/dir/.. mode=0700", "no empty"),
        ("resource.file srv/new", "absolute path"),
        ("resource.file /srv/new source=salt://x", "'source' must be"),
        ("resource.link /srv/dir target=x", "not a link"),
        ("resource.command touch args=[/srv/new]", "absolute path"),
    ] {
        host.call(&call.split(' ').collect::<Vec<_>>()).expect_failure(cause);
    }
    host.preview("/bin/touch: {resource.command: [args: [/srv/new]]}").expect_pending();
    host.assert_is(&before);
    host.round_trip("/srv/new: {resource.file: [content: x]}", |host| assert_eq!(host.read("/srv/new"), "x"));
}
