use zester_testhost::TestHost;

/// `/srv/origin` has the tag `first` and then one more commit. `/srv/old` is a clone from before that one.
fn host() -> TestHost {
    let host = TestHost::new();
    host.sh("git config --global user.name tester; git config --global user.email tester@example.test
        git init -qb trunk /srv/origin; cd /srv/origin
        echo 1 > n; git add n; git commit -qm 1; git tag -am first first
        git clone -q /srv/origin /srv/old
        echo 2 > n; git commit -qam 2");
    host
}

fn latest(target: &str, more: &str) -> String {
    format!("/srv/origin:\n  git.latest: [{{target: {target}}}, {more}]")
}

#[test]
fn latest_clones_a_branch_or_a_tag() {
    let host = host();
    host.round_trip(&latest("/srv/deep/new", ""), |host| assert_eq!(host.read("/srv/deep/new/n"), "2\n"));
    host.round_trip(&latest("/srv/new", "{rev: first}, {branch: live}"), |host| {
        assert_eq!(host.sh("cd /srv/new; cat n; git branch --show-current"), "1\nlive");
    });
    host.apply(&latest("/srv/new", "{rev: nothing}")).expect_failure("No revision matching 'nothing'");
}

#[test]
fn latest_fast_forwards() {
    host().round_trip(&latest("/srv/old", "{rev: trunk}"), |host| assert_eq!(host.read("/srv/old/n"), "2\n"));
}

#[test]
fn a_new_tag_arrives_although_the_branch_has_not_moved() {
    let host = host();
    host.sh("git -C /srv/old pull -q; git -C /srv/origin tag -am second second");
    host.apply(&latest("/srv/old", "{fetch_tags: false}")).expect_unchanged();
    host.round_trip(&latest("/srv/old", ""), |host| assert_eq!(host.sh("git -C /srv/old tag"), "first\nsecond"));
    host.write("/srv/old/n", "mine\n").apply(&latest("/srv/old", "")).expect_unchanged();
}

#[test]
fn a_shallow_clone_moves_to_another_tag_or_branch() {
    let host = host();
    let shallow = |rev: &str| {
        format!("file:///srv/origin: {{git.latest: [target: /srv/new, depth: 1, force_reset: true, rev: {rev}]}}")
    };
    host.apply(&shallow("trunk")).expect_changed();
    host.sh("cd /srv/origin; git checkout -qb side first; echo 3 >n; git commit -qam 3; git checkout -q trunk");
    for (rev, content) in [("first", "1\n"), ("side", "3\n")] {
        host.round_trip(&shallow(rev), |host| assert_eq!(host.read("/srv/new/n"), content));
    }
}

#[test]
fn local_work_is_discarded_only_by_force_and_revert_brings_it_back() {
    let host = host();
    host.write("/srv/old/n", "mine\n");
    host.apply(&latest("/srv/old", "")).expect_failure("uncommitted changes");
    host.round_trip(&latest("/srv/old", "{force_reset: true}"), |host| assert_eq!(host.read("/srv/old/n"), "2\n"));
    host.sh("git -C /srv/old commit -qam mine");
    host.apply(&latest("/srv/old", "")).expect_failure("not a fast-forward");
    assert_eq!(host.read("/srv/old/n"), "mine\n");
}

#[test]
fn a_password_in_the_url_is_not_shown() {
    let reply = host().apply("repo:\n  git.latest: [{name: 'http://me:hunter2@127.0.0.1:1/x'}, {target: /srv/x}]");
    assert_eq!(reply.state("repo")["result"], false);
    assert!(!reply.state("repo")["comment"].to_string().contains("hunter2"));
}

#[test]
fn cloned_never_updates() {
    let host = host();
    host.apply("/srv/origin:\n  git.cloned: [{target: /srv/old}]").expect_unchanged();
    host.round_trip("/srv/origin:\n  git.cloned: [{target: /srv/new}]", |host| {
        assert_eq!(host.read("/srv/new/n"), "2\n")
    });
}

#[test]
fn settings_are_set_and_unset() {
    let sls = r"
core.someList:
  git.config_set: [{multivar: [a, b]}, {repo: /srv/old}]
user\.e.*:
  git.config_unset: [{global: true}]
";
    host().round_trip(sls, |host| {
        assert_eq!(host.sh("git -C /srv/old config --get-all core.somelist"), "a\nb");
        assert_eq!(host.sh("git config --global --get-regexp ^user"), "user.name tester");
    });
}

#[test]
fn the_default_local_branch_follows_the_remote_branch_and_not_a_tag() {
    let host = host();
    host.sh("git -C /srv/origin branch side first");
    let status = |host: &TestHost| host.sh("git -C /srv/new status -sb");
    host.round_trip(&latest("/srv/new", "{rev: side}"), |host| assert_eq!(status(host), "## trunk...origin/side"));
    host.round_trip(&latest("/srv/new", "{rev: first}"), |host| assert_eq!(status(host), "## trunk"));
}

#[test]
fn latest_clones_a_repository_without_commits() {
    let host = TestHost::new();
    host.sh("git init -q --bare /srv/origin");
    host.round_trip(&latest("/srv/new", ""), |host| assert!(host.exists("/srv/new/.git")));
}
