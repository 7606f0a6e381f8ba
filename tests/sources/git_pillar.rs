//! Pillar from git.

use zester_testhost::{TestHost, json};

use crate::{pillar, prepare, set};

#[test]
fn each_remote_is_a_tree_of_its_environment_that_may_include_the_others() {
    let host = TestHost::new();
    let first = prepare(
        &host,
        r#"commit a master 'echo "{{ saltenv }}: {web*: [own]}" >top.sls; echo "a: master {{ saltenv }}" >own.sls'
           git -C a rev-parse HEAD
           commit a dev 'echo "a: dev {{ saltenv }}" >own.sls'
           commit b main 'mkdir p; echo "base: {web*: [own, db.users]}" >p/top.sls; echo "b: 1" >p/own.sls'
           commit c master 'echo "users: [ana]" >users.sls'"#,
    );
    let git = |remotes: &str, more: &str| set(&host, &format!("ext_pillar: [git: [{remotes}]]\n{more}"));

    git("master /srv/a, dev /srv/a", "");
    assert_eq!(pillar(&host, &[]), json!({"a": "dev dev"}));
    assert_eq!(pillar(&host, &["pillarenv=base"]), json!({"a": "master base"}));
    git("dev /srv/a: [env: qa]", "");
    assert_eq!(pillar(&host, &["pillarenv=qa"]), json!({"a": "dev qa"}));

    git("__env__ /srv/a", "");
    assert_eq!(pillar(&host, &[]), json!({"a": "master base"}));
    assert_eq!(pillar(&host, &["pillarenv=dev"]), json!({"a": "dev dev"}));
    for missing in ["qa", &first] {
        let reply = host.call(&["pillar.items", &format!("pillarenv='{missing}'")]);
        reply.expect_failure(&format!("has no branch or tag '{missing}'"));
    }
    git("__env__ /srv/c, __env__ /srv/a", "");
    assert_eq!(pillar(&host, &["pillarenv=dev"]), json!({"a": "dev dev"}));
    git("__env__ /srv/a: [fallback: dev]", "");
    assert_eq!(pillar(&host, &["pillarenv=qa"]), json!({"a": "dev qa"}));
    git("__env__ /srv/a: [all_saltenvs: master]", "");
    assert_eq!(pillar(&host, &["pillarenv=dev"]), json!({"a": "master dev"}));

    let both = "main /srv/b: [root: p, env: base], /srv/c: [mountpoint: db/]";
    git(both, "");
    assert_eq!(pillar(&host, &[]), json!({"b": 1, "users": ["ana"]}));
    for (remotes, more, wanted) in [
        (both, "git_pillar_includes: false", "in the git pillar 'main /srv/b'"),
        ("master /srv/b", "", "the remote 'master /srv/b' has no branch or tag 'master'"),
        ("main /srv/b: [root: q]", "", "has no folder 'q'"),
        ("", "", "it lists no remote"),
        ("master /srv/none", "", "the git remote '/srv/none' has never been fetched"),
    ] {
        git(remotes, more).apply("a: test.nop").expect_failure(wanted);
    }
}
