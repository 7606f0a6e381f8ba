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
fn a_program_gets_salts_words_alone_and_a_person_gets_the_place_too() {
    let host = TestHost::new();
    let sentence = "Referenced state does not exist for requisite [require: (id: b)] in state [a] in SLS [case]";
    let for_program = host.apply("\na: {test.nop: [require: [b]]}");
    assert_eq!(for_program.local(), zester_testhost::json!([sentence]));
    assert!(for_program.stderr.contains(&format!("{sentence}\n    at case.sls:2")), "{for_program}");
    let for_person = host.run("zester-call", &["--local", "state.apply", "case"]);
    assert!(for_person.stdout.contains("at case.sls:2") && for_person.stderr.is_empty(), "{for_person}");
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
