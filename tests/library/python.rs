use zester_testhost::TestHost;

/// `/srv/wheels` has `app`, which needs `lib`, and two versions of `lib`.
fn host() -> TestHost {
    let host = TestHost::new();
    host.sh(r#"wheel() {
            mkdir -p /srv/wheels "/tmp/$1$2/$1-$2.dist-info"; cd "/tmp/$1$2"; echo "version = $2" > $1.py
            printf "Metadata-Version: 2.1\nName: $1\nVersion: $2\n$3" > $1-$2.dist-info/METADATA
            printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > $1-$2.dist-info/WHEEL
            touch $1-$2.dist-info/RECORD; zip -qr /srv/wheels/$1-$2-py3-none-any.whl .
        }
        wheel lib 1; wheel lib 2; wheel app 1 'Requires-Dist: lib\n'"#);
    host
}

const OFFLINE: &str = "{no_index: true}, {find_links: /srv/wheels}";

#[test]
fn an_environment_and_its_packages_are_made_changed_and_undone() {
    let host = host();
    let packages =
        || host.sh("cd /srv/env/lib/*/site-packages; ls -d {app,lib}-*.dist-info 2>/dev/null | xargs || true");
    host.write("/srv/salt/requirements.txt", "lib==1\n");
    let environment =
        format!("/srv/env:\n  virtualenv.managed: [{{requirements: 'salt://requirements.txt'}}, {OFFLINE}]");
    host.preview(&environment).expect_pending();
    host.apply(&environment).expect_changed();
    let first_run = host.call(&["state.runs"]).local()[0]["id"].as_str().unwrap().to_owned();
    host.apply(&environment).expect_unchanged();

    let upgrade = format!("up:\n  pip.installed: [{{pkgs: [app, lib >= 2]}}, {{bin_env: /srv/env}}, {OFFLINE}]");
    let changes = host.apply(&upgrade).expect_changed().state("up")["changes"].to_string();
    assert_eq!(changes, r#"{"app==1":"Installed","lib==2":"Installed"}"#);
    host.revert().expect_success();
    assert_eq!(packages(), "lib-1.dist-info");

    host.apply(&format!("Lib:\n  pip.removed: [{{bin_env: /srv/env}}, {OFFLINE}]")).expect_changed();
    assert_eq!(packages(), "");
    host.revert().expect_success();
    host.call(&["state.revert", &first_run]).expect_success();
    assert!(!host.exists("/srv/env"));
}

#[test]
fn a_package_forced_into_the_systems_python_is_removed_with_its_bytecode() {
    let host = host();
    host.sh("test -e /usr/lib/python3*/EXTERNALLY-MANAGED");
    let before = host.snapshot();
    let forced = "{bin_env: /usr/bin/pip3}, {extra_args: [--break-system-packages]}";
    host.apply(&format!("lib:\n  pip.installed: [{forced}, {OFFLINE}]")).expect_changed();
    host.sh("/usr/bin/python3 -B -c 'import lib, py_compile; py_compile.compile(lib.__file__, optimize=1)'");
    host.revert().expect_success();
    host.assert_is(&before);
}
