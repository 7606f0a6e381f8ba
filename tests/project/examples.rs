use std::process::Command;

use zester_testhost::{Reply, TestHost, programs, project};

/// The script itself checks each status, and that the revert gives back the host.
#[test]
fn the_demo_plays_to_its_end() {
    let demo =
        Reply::from(Command::new(project().join("tests/demo.sh")).arg(programs()).output().unwrap()).expect_success();
    assert!(demo.says("listen 8080;") && demo.says("listen nowhere;") && demo.says("# Done."), "{demo}");
    assert!(demo.says(r#"invalid value "yes" in "gzip" directive"#), "{demo}");
}

/// Each `console` block is a session: `$` lines are run, and the lines after one must be in its output.
#[test]
fn the_getting_started_page_can_be_followed_word_for_word() {
    let (host, page) = (TestHost::new(), std::fs::read_to_string(project().join("docs/getting-started.md")).unwrap());
    host.sh(&format!("rm -r /etc/zester; cp -r {}/states /srv/states", project().display()));
    let sessions = page.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let steps: Vec<_> = sessions.flat_map(|session| session.split("$ ").skip(1)).collect();
    assert!(steps.len() > 5);
    for (command, shown) in steps.iter().filter_map(|step| step.split_once('\n')) {
        let reply = host.try_sh(&format!("cd /srv; {command}"));
        for line in shown.lines().map(str::trim).filter(|line| *line != "...") {
            assert!(reply.says(line), "`{command}` did not print {line:?}: {reply}");
        }
    }
}
