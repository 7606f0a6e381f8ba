use zester_testhost::TestHost;

use crate::{logged, logging};

#[test]
fn a_tree_with_a_fault_runs_nothing_and_says_where_it_is() {
    let host = TestHost::new();
    let sls = format!("include: [part]\n{}", logging("cmd.run", "innocent", "order: 1"));
    for (part, cause) in [
        (&b"a:\n\ttest.nop: []"[..], "tab"),
        (b"a: test.nop\n{{ nope }}: test.nop", "nope"),
        (b"a: test.nop\na: test.nop", "conflicting ID 'a'"),
        (b"a: test.nop\ncaf\xe9: test.nop", "UTF-8"),
        (
            b"{% for n in [1, 2, 3] %}{{ 'a%d: test.nop\\n' % n }}{% endfor %}\nb: {test.nop: [require: [inocent]]}",
            "did you mean 'innocent'?",
        ),
        (b"a: {test.nop: [require: [b]]}\nb: {test.nop: [require: [a]]}", "a -> b -> a"),
    ] {
        host.write("/srv/salt/part.sls", part).apply(&sls).expect_failure(cause).expect_failure("part.sls:2");
    }
    assert_eq!(logged(&host), "");
}

#[test]
fn a_broken_pillar_stops_a_run() {
    let host = TestHost::new();
    host.pillar("a: 1\nb: [").apply(&logging("cmd.run", "innocent", "")).expect_failure("Pillar failed to render");
    assert_eq!(logged(&host), "");
}

#[test]
fn an_unknown_function_fails_only_its_own_state() {
    let host = TestHost::new();
    let sls = format!("{}/srv/a: file.manged", logging("cmd.run", "innocent", ""));
    host.apply(&sls).expect_failure("file.managed").expect_failure("case.sls:2");
    assert_eq!(logged(&host), "innocent");
}
