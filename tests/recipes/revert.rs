//! A recipe's run in the journal.

use zester_testhost::TestHost;

use crate::*;

const FIRST: &str = "id: first, type: file, with: {path: /srv/a}\nid: user, type: user, with: {name: app}\n";

/// Signals zester, and waits until its main thread has taken the signal and sleeps again.
const TERMINATE: &str = r#"kill -TERM $PPID; until grep -q "^ShdPnd:.0*$" /proc/$PPID/status && grep -q "^State:.S" /proc/$PPID/status; do sleep 0.02; done"#;

#[test]
fn a_failed_run_stays_until_it_is_reverted() {
    let host = TestHost::new();
    let before = host.snapshot();
    host.save(&format!("{FIRST}id: bad, type: command, with: {{program: /bin/false}}")).verb("apply", 5);
    assert_eq!(host.call(&["state.runs"]).local()[0]["request"], format!("recipe.apply {RECIPE}"));
    assert!(host.exists("/srv/a") && host.revert().expect_success().says("not revertible: the command /bin/false"));
    host.assert_is(&before);
}

#[test]
fn revert_on_fail_undoes_the_run_and_reports_both() {
    let host = TestHost::new();
    let before = host.snapshot();
    host.save(&format!(
        "{FIRST}id: bad, type: file, with: {{path: /tmp/a}}\nid: late, type: file, with: {{path: /srv/b}}"
    ));
    let applied = host.call(&["--revert-on-fail", "recipe.apply", RECIPE]);
    assert_eq!((applied.status, applied.outcomes()), (5, [CHANGED, CHANGED, REFUSED, BLOCKED].map(Into::into).into()));
    assert_eq!(applied.local()["revert"].as_object().unwrap().len(), 2);
    host.assert_is(&before);
}

#[test]
fn a_bare_revert_after_an_invalid_recipe_spares_the_run_before_it() {
    let host = TestHost::new();
    host.save(FIRST).verb("apply", 0);
    host.save("id: bad").verb("apply", 2);
    assert!(host.revert().expect_success().says("nothing to undo") && host.exists("/srv/a"));
}

#[test]
fn a_signal_lets_the_resource_finish_and_blocks_the_rest() {
    let host = TestHost::new();
    let before = host.snapshot();
    for ending in ["true", "false"] {
        let late = "id: b, type: file, with: {path: /srv/b}\nid: c, type: file, with: {path: /srv/c}";
        host.save(&format!("{FIRST}id: stop, {}}}\n{late}", shell(&format!("{TERMINATE}; {ending}"))));
        let applied = host.call(&["recipe.apply", RECIPE, "revert_on_fail=True"]);
        assert_eq!((applied.status, &applied.outcomes()[3..]), (5, &[BLOCKED; 2].map(String::from)[..]), "{applied}");
        assert!(word(&applied.local()["warnings"]).contains("`state.revert "), "{applied}");
        assert_eq!(
            word(&applied.local()["revert"]).contains("A signal stopped the revert"),
            ending == "false",
            "{applied}"
        );
        host.revert().expect_success();
        host.assert_is(&before);
    }
}
