use crate::{Files, assert_says, links, main_file, names};

const TARGETS: &str = "
conf: {file.managed: [name: /etc/a.conf]}
/etc/b.conf: file.managed
docker: {group.present: [name: dockers], pkg.installed: [name: docker-ce]}
";

fn required(target: &str) -> String {
    links(&main_file(&format!("{TARGETS}me: {{cmd.run: [require: [{target}]]}}")).plan(), "me")
}

#[test]
fn a_target_is_found_by_id_by_name_or_by_glob() {
    for target in ["file: conf", "file: /etc/a.conf", "conf", "id: conf", "/etc/a.conf", "file: 'c?n*'"] {
        assert_eq!(required(target), "require:/etc/a.conf", "{target}");
    }
    assert_eq!(required("file: '/etc/*.conf'"), "require:/etc/a.conf require:/etc/b.conf");
}

#[test]
fn a_bare_id_names_every_function_and_a_qualified_string_only_one() {
    assert_eq!(required("docker"), "require:dockers require:docker-ce");
    assert_eq!(required("'group.present:docker'"), "require:dockers");
}

#[test]
fn a_target_that_a_template_left_empty_is_skipped() {
    assert_eq!(required("file: null"), "");
}

#[test]
fn an_id_with_brackets_is_found_as_it_is() {
    let plan = main_file("'[ -e x ]': {cmd.run: [require_in: [b]]}\nb: cmd.run").plan();
    assert_eq!(links(&plan, "b"), "require:[ -e x ]");
}

#[test]
fn every_in_form_is_turned_round() {
    for kind in ["require", "watch", "onchanges", "onfail", "prereq", "listen"] {
        let plan = main_file(&format!("a: {{cmd.run: [name: one]}}\nb: {{cmd.run: [{kind}_in: [cmd: one]]}}")).plan();
        assert_eq!(links(&plan, "one"), format!("{kind}:b"));
    }
}

#[test]
fn an_in_form_reaches_every_function_of_a_bare_id_and_takes_globs() {
    let plan = main_file(&format!("{TARGETS}me: {{cmd.run: [onfail_in: [docker, file: '/etc/b*']]}}")).plan();
    assert_eq!(["dockers", "docker-ce", "/etc/b.conf"].map(|name| links(&plan, name)), ["onfail:me"; 3]);
}

#[test]
fn the_target_of_a_prereq_depends_on_it_in_turn() {
    let plan = main_file("site: test.nop\ndrain: {test.nop: [prereq: [site]]}").plan();
    assert_eq!([links(&plan, "drain"), links(&plan, "site")], ["prereq:site", "prerequired:drain"]);
}

#[test]
fn an_sls_target_covers_what_the_file_includes_and_may_be_empty() {
    let files = Files::new(&[
        (
            "main.sls",
            "include: [first, again, empty]\na: {test.nop: [require: [sls: first]]}\nb: {test.nop: [listen: [sls: again]]}\nc: {test.nop: [require: [sls: empty]]}",
        ),
        ("first.sls", "include: [part]"),
        ("again.sls", "include: [part]"),
        ("part.sls", "part: test.nop"),
        ("empty.sls", ""),
    ]);
    let plan = files.plan();
    assert_eq!(["a", "b", "c"].map(|name| links(&plan, name)), ["require:part", "listen:part", ""]);
}

#[test]
fn a_state_that_watches_itself_runs_with_a_warning() {
    let plan =
        main_file("conf: file.managed\nweb: {service.running: [watch: [conf], watch_in: [service: web]]}").plan();
    assert_eq!(links(&plan, "web"), "watch:conf");
    assert_says(&plan.warnings.join("\n"), &["'service: web' is a target of its own watch", "main.sls:2"]);
}

#[test]
fn an_excluded_state_gives_no_requisite_but_may_be_named_by_an_in_form() {
    let sls = "exclude: [id: gone]\ngone: {test.nop: [require_in: [kept]]}\nkept: {test.nop: [watch_in: [test: gone]]}";
    let plan = main_file(sls).plan();
    assert_eq!([names(&plan), links(&plan, "kept")], ["kept", ""]);
}

#[test]
fn one_id_keeps_what_it_depends_on() {
    let plan =
        main_file("a: test.nop\nb: test.nop\nc: {test.nop: [require: [b]]}\nd: {test.nop: [require: [c]]}").plan();
    let plan = zester_sls::keep_only(plan, "c");
    assert_eq!([names(&plan), links(&plan, "c")], ["b c", "require:b"]);
}

#[test]
fn a_state_that_watches_the_file_that_includes_it_waits_only_for_that_files_own_states() {
    let files = Files::new(&[
        ("main.sls", "include: [service]\nconf: file.managed"),
        ("service.sls", "web: {service.running: [watch: [sls: main]]}\nlogs: {cmd.run: [onfail: [service: web]]}"),
    ]);
    let plan = files.plan();
    assert_eq!([names(&plan), links(&plan, "web")], ["conf web logs", "watch:conf"]);
    assert_says(&plan.warnings.join("\n"), &["only the states written in 'main' count"]);
}
