use crate::{Files, assert_says, main_file};

#[test]
fn a_missing_target_has_its_line_its_include_chain_and_a_suggestion() {
    let files = Files::new(&[
        ("main.sls", "\ninclude:\n  - web"),
        (
            "web.sls",
            "{# two\nlines #}\nnginx: pkg.installed\nsite:\n  file.managed:\n    - require:\n      - nginx\n      - pkg: ngnix",
        ),
    ]);
    assert_eq!(
        files.error(),
        "Referenced state does not exist for requisite [require: (pkg: ngnix)] in state [site] in SLS [web]
    at web.sls:8
    included from main.sls:3
    did you mean 'nginx'?"
    );
}

#[test]
fn a_target_under_the_wrong_module_names_the_right_one() {
    assert_says(
        &main_file("a: pkg.installed\nb: {cmd.run: [watch_in: [service: a]]}").error(),
        &["did you mean 'pkg: a'?"],
    );
}

#[test]
fn a_cycle_is_shown_as_a_path_without_the_states_that_only_wait_for_it() {
    let sls = "x: {cmd.run: [require: [a]]}\na: {cmd.run: [require: [b]]}\nb: {cmd.run: [watch: [c]]}\nc: {cmd.run: [onfail: [a]]}";
    assert_says(&main_file(sls).error(), &["next: a -> b -> c -> a\n", "main.sls:3: 'cmd: b' has watch 'cmd: c'"]);
    let found =
        "found: ({'SLS': 'main', 'ID': 'a', 'NAME': 'x'}, 'require', {'SLS': 'main', 'ID': 'a', 'NAME': 'x'})\n";
    assert_says(&main_file("a: {cmd.run: [name: x, require: [a]]}").error(), &[found, "next: a -> a"]);
}

#[test]
fn an_id_in_two_files_names_both() {
    let files = Files::new(&[("main.sls", "include: [other]\na: test.nop"), ("other.sls", "\n\na: test.nop")]);
    assert_says(&files.error(), &["conflicting ID is 'a'", "at other.sls:3", "first at main.sls:2"]);
}

#[test]
fn a_missing_file_gets_a_suggestion() {
    let files = Files::new(&[("main.sls", "include:\n  - ngnix\n  - nginx.sls"), ("nginx.sls", "")]);
    assert_says(&files.error(), &["main.sls:2\n    did you mean 'nginx'?", "main.sls:3\n    did you mean 'nginx'?"]);
    assert_says(&Files::new(&[]).error(), &["No matching sls found for 'main' in env 'base'"]);
}

#[test]
fn each_malformed_declaration_is_named_with_its_line() {
    for (sls, line, cause) in [
        ("a:\n  pkg.installed:", 2, "trailing colon"),
        ("a:\n  pkg.installed:\n    name: b", 2, "not formed as a list"),
        ("a:\n  pkg:\n    - name: b", 2, "No function declared"),
        ("a:\n  pkg.installed:\n    - latest", 3, "Too many functions"),
        ("a:\n  pkg.installed:\n    - name:b", 3, "a colon and a space"),
        ("a:\n  file.managed: []\n  file.absent: []", 3, "multiple state declarations of the same type"),
        ("a:\n  pkg.installed:\n    - require: b", 3, "needs to be formed as a list"),
        ("a:\n  pkg.installed:\n    - require:\n      - pkg.installed: b", 4, "did you mean 'pkg'?"),
        ("a:\n  pkg.installed:\n    - names: b", 3, "needs to be formed as a list"),
        ("a: test.nop\n80: test.nop", 2, "not formed as a string"),
        ("a: test.nop\nb: [1]", 2, "not a dictionary"),
        ("include: a", 1, "not formed as a list"),
        ("include: [..up]", 1, "beyond top level"),
        ("include: [prod: a]", 1, "Nonexistent saltenv 'prod'"),
        ("extend:\n  a: {pkg: [name: b]}", 2, "Cannot extend ID 'a'"),
        ("- a", 1, "does not render to a dictionary"),
    ] {
        assert_says(&main_file(sls).error(), &[cause, &format!("main.sls:{line}")]);
    }
}

#[test]
fn one_attempt_reports_every_broken_file() {
    let files = Files::new(&[("main.sls", "include: [a, b]"), ("a.sls", "{{ nope }}"), ("b.sls", "a: 1\n\tb: 2")]);
    assert_says(
        &files.error(),
        &["Rendering SLS 'base:a' failed", "Rendering SLS 'base:b' failed", "included from main.sls:1"],
    );
}

#[test]
fn what_salt_drops_without_a_word_gets_a_warning() {
    let sls = "x: test.nop\na: {test.nop: [require: [x], require: [x], require_in: [nobody], use: [test: nothing]]}";
    assert_says(&main_file(sls).plan().warnings.join("\n"), &["only the last counts", "(id: nobody)", "test: nothing"]);
}
