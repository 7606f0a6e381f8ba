//! One file is every program.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use zester_testhost::{Reply, programs, project};

fn version(program: &Path) -> Reply {
    Reply::from(Command::new(program).arg("--version").output().unwrap())
}

fn assert_is(program: &Path, name: &str) {
    assert_eq!(version(program).expect_success().stdout.trim(), format!("{name} {}", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_launcher_a_link_and_a_link_to_either_start_the_same_program() {
    let folder = tempfile::tempdir().unwrap();
    let sources = std::fs::read_dir(project().join("cmd/src/bin")).unwrap();
    let names: Vec<_> = sources.map(|it| it.unwrap().path().file_stem().unwrap().display().to_string()).collect();
    assert!(names.len() >= 8);
    for name in names {
        let [link, alias, other] = ["", "alias-", "other-"].map(|start| folder.path().join(format!("{start}{name}")));
        symlink(programs().join("zester-call"), &link).unwrap();
        symlink(&name, &alias).unwrap();
        symlink(programs().join(&name), &other).unwrap();
        [programs().join(&name), link, alias, other].iter().for_each(|program| assert_is(program, &name));
    }
}

#[test]
fn a_renamed_file_is_zester_call_and_a_launcher_alone_says_what_it_lacks() {
    // Hard links, since a file that this process has written may be busy.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let [renamed, launcher] = ["agent", "zester-key"].map(|name| folder.path().join(name));
    std::fs::hard_link(programs().join("zester-call"), &renamed).unwrap();
    std::fs::hard_link(programs().join("zester-key"), &launcher).unwrap();
    assert_is(&renamed, "zester-call");
    version(&launcher).expect_failure("zester-key needs zester-call in the same folder");
}
