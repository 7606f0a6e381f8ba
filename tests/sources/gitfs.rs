//! Files from git.

use zester_testhost::{Json, TestHost, json};

use crate::{ask, prepare, set};

fn gitfs<'a>(host: &'a TestHost, remotes: &str, more: &str) -> &'a TestHost {
    set(host, &format!("fileserver_backend: [roots, gitfs]\ngitfs_remotes: {remotes}\n{more}"))
}

/// The content of `salt://f` in each environment, or `-`.
fn served(host: &TestHost, environments: &str) -> String {
    let template =
        "{% for env in envs.split() %}{{ (salt.cp.get_file_str('salt://f', env) or '-') | trim }} {% endfor %}";
    let words = [format!("string='{}'", template.replace('\'', "''")), format!("envs={environments}")];
    ask(host, &["slsutil.renderer", &words[0], &words[1], "default_renderer=jinja"]).as_str().unwrap().trim().to_owned()
}

#[test]
fn branches_tags_and_commits_are_environments_as_the_settings_map_them() {
    let host = TestHost::new();
    let first = prepare(
        &host,
        "commit r master 'echo one >f; mkdir sub; echo below >sub/f'; git -C r rev-parse HEAD
         commit r master 'git tag v1; git tag -am note v1a; git tag dev; echo two >f'
         commit r refs 'git branch dev; git checkout -q dev; echo trial >f' 2>/dev/null
         commit r fix/é 'echo mended >f'",
    );
    let all = format!("base master dev v1 v1a fix/é {} qa", &first[..12]);
    for (options, shared, wanted) in [
        ("[name: r]", "", "two - trial one one mended one -"),
        ("[ref_types: 'tag, sha']", "", "- - one one one - one -"),
        ("[base: v1]", "gitfs_base: dev", "one two trial - one mended one -"),
        ("[fallback: dev]", "", "two two trial one one mended one trial"),
        ("[all_saltenvs: v1]", "", "one one one one one one one one"),
        (
            "[saltenv: [qa: [ref: dev], v1: [root: sub]]]",
            "gitfs_saltenv: [qa: [ref: v1]]",
            "two - - below one mended one trial",
        ),
        ("[disable_saltenv_mapping: true]", "gitfs_saltenv: [qa: [ref: v1]]", "two - - - - - - one"),
        ("[saltenv_blacklist: ['v\\d']]", "gitfs_saltenv_whitelist: [base, 'v*']", "two - - - one - - -"),
        ("[refspecs: ['+refs/heads/master:refs/remotes/origin/master'], depth: 1]", "", "two - - - - - - -"),
    ] {
        gitfs(&host, &format!("['file:///srv/r': {options}]"), shared);
        assert_eq!(served(&host, &all), wanted, "{options}");
    }
}

#[test]
fn a_tree_from_git_is_applied_as_it_was_committed_with_its_python() {
    let host = TestHost::new();
    host.write("/srv/r/top.sls", "base: {'*': [site]}")
        .write("/srv/r/site.sls", "/srv/out: {file.recurse: [source: 'salt://vendor/app', file_mode: keep]}")
        .write("/srv/r/_modules/shop.py", "def name(): return 'first'")
        .write("/srv/r/_grains/shop.py", "def rack(): return {'rack': 1}")
        .write("/srv/salt/vendor/app/both", "roots");
    prepare(
        &host,
        r#"git init -q r; commit r master :
           commit f master 'mkdir -p salt/app; cd salt/app; printf "a\r\n\$Id\$\n" >crlf; echo git >both; echo : >run
             chmod +x run; echo shared >../../shared; ln -s ../../shared in; ln -s /etc/passwd out; echo x >draft.swp
             ln -s ../../../../refs cache; echo x >id.key'
           commit f master 'echo "* export-ignore ident eol=crlf" >.gitattributes; git add .gitattributes
             git update-index --assume-unchanged salt/app/{crlf,both,run}' 2>/dev/null"#,
    );
    let hidden = "file_ignore_glob: '*.swp'\nfile_ignore_regex: ['/id\\.key$']\nfileserver_ignoresymlinks: true";
    gitfs(&host, "[/srv/r, /srv/f: [root: salt/, mountpoint: 'salt://vendor/']]", hidden);
    host.call(&["state.apply"]).expect_changed();
    assert_eq!(host.sh("cd /srv/out; stat -c '%n %a' *; cat both"), "both 644\ncrlf 644\nrun 755\nroots");
    assert_eq!(host.read("/srv/out/crlf"), "a\r\n$Id$\n");
    assert_eq!(ask(&host, &["cp.get_file_str", "salt://vendor/app/in"]), "shared\n");
    for name in ["out", "cache", "draft.swp", "id.key", "../../../shared"] {
        assert_eq!(host.call(&["cp.get_file_str", &format!("salt://vendor/app/{name}")]).local(), false, "{name}");
    }
    assert_eq!(host.access("/var/cache/zester/minion/git"), "700 root:root");

    prepare(&host, "commit r master 'sed -i s/first/second/ _modules/*.py'");
    assert_eq!(ask(&host, &["shop.name"]), "second");
    prepare(&host, "commit r master 'sed -i s/1/2/ _grains/*.py; echo \"rack{{ grains.rack }}: test.nop\" >site.sls'");
    assert_eq!(host.call(&["state.apply"]).order(), ["rack2"]);
    assert_eq!(host.sh("ls -d /var/cache/zester/minion/git/*/trees/*/top.sls | wc -l"), "2", "old commits must go");
}

#[test]
fn a_remote_that_is_down_serves_its_last_fetch_and_one_never_fetched_fails_by_name() {
    let host = TestHost::new();
    gitfs(&host, "['file:///srv/r']", "").write("/srv/salt/top.sls", "base: {'*': [a]}");
    host.write("/srv/salt/a.sls", "/srv/a: file.touch");
    host.call(&["state.apply"]).expect_failure("the git remote 'file:///srv/r' has never been fetched");
    assert!(!host.exists("/srv/a") && ask(&host, &["test.ping"]) == Json::Bool(true));

    prepare(&host, "git init -q r");
    assert_eq!(ask(&host, &["cp.list_master"]), json!(["a.sls", "top.sls"]));
    prepare(&host, "commit r master 'echo one >f'");
    assert_eq!(served(&host, "base"), "one");
    prepare(&host, "commit r master 'echo two >f'; mv r away");
    let stale = host.call(&["cp.get_file_str", "salt://f"]).expect_success();
    assert!(stale.local() == "one\n" && stale.says("Its last good fetch is served"), "{stale}");

    // What a git that was killed leaves, and the variables of a hook.
    host.sh("mv /srv/away /srv/r; cd /var/cache/zester/minion/git/*/repo; touch refs/remotes/origin/master.lock");
    let hook = "GIT_DIR=. GIT_QUARANTINE_PATH=/tmp zester-call --local --out=json cp.get_file_str salt://f";
    assert_eq!(host.try_sh(hook).local(), "two\n");
}

#[test]
fn a_bad_remote_is_refused_with_its_line_and_without_its_password() {
    let host = TestHost::new();
    for (remotes, wanted) in [
        ("['https://ana:hunter2@git.test/r': [mountpiont: a]]", "did you mean `mountpoint`?"),
        ("['http://git.test/r': [user: ana, password: hunter2]]", "set `insecure_auth`"),
        ("['https://git.test/r': [password: hunter2]]", "both `user` and `password`"),
        ("[/srv/r: [root: ../..]]", "`root` cannot hold `..`"),
        ("[/srv/r: [update_interval: often]]", "`update_interval` must be a number of seconds"),
        ("[/srv/r: [ref_types: [note]]]", "not note"),
        ("[[/srv/r]]", "must list git remotes"),
    ] {
        let reply = gitfs(&host, remotes, "").call(&["test.ping"]).expect_failure(wanted);
        assert!(reply.says("minion, line 4: the setting `gitfs_remotes`") && !reply.says("hunter2"), "{reply}");
    }
    assert!(set(&host, "gitfs_remotes: [/srv/r]").call(&["test.ping"]).says("does not list gitfs"));
}
