use zester_value::{Dict, dict};

use crate::{Files, assert_says, links, main_file, mapping, names, step};

#[test]
fn the_three_spellings_of_a_call_give_steps_with_their_lines() {
    let plan =
        main_file("a: pkg.installed\nb:\n  file.managed:\n    - mode: 0644\nc:\n  cmd:\n    - run\n    - cwd: /")
            .plan();
    let seen: Vec<_> =
        plan.steps.iter().map(|it| format!("{} {:?} {}", it.tag(), it.args, it.origin.as_ref().unwrap())).collect();
    assert_eq!(
        seen,
        [
            "pkg_|-a_|-a_|-installed {} main.sls:1",
            "file_|-b_|-b_|-managed {'mode': 644} main.sls:2",
            "cmd_|-c_|-c_|-run {'cwd': '/'} main.sls:5",
        ]
    );
}

#[test]
fn names_make_a_step_each_in_their_order_with_their_own_arguments() {
    let sls = "first: test.nop\nall: {file.managed: [mode: 644, names: [z, {b: [mode: 600, require: [first]]}, a, z]]}";
    let plan = main_file(sls).plan();
    assert_eq!(names(&plan), "first z b a");
    assert_eq!([&step(&plan, "b").args, &step(&plan, "a").args], [&mapping("mode: 600"), &mapping("mode: 644")]);
    assert_eq!([links(&plan, "b"), links(&plan, "a")], ["require:first", ""]);
}

/// Salt would manage an account called `a`.
#[test]
fn a_name_of_digits_is_not_replaced_by_the_id() {
    assert_eq!(names(&main_file("a: {user.present: [name: 1234]}\nb: {user.present: [name: null]}").plan()), "1234 b");
}

#[test]
fn a_name_that_yaml_has_changed_is_refused() {
    assert_says(&main_file("a:\n  pkg.installed:\n    - name: 3.10").error(), &["main.sls:3", "put it in quotes"]);
}

#[test]
fn extend_adds_to_requisites_and_replaces_the_rest() {
    let files = Files::new(&[
        ("base.sls", "x: test.nop\ny: test.nop\nweb: {service.running: [name: nginx, enable: true, watch: [x]]}"),
        (
            "main.sls",
            "include: [base]\nextend:\n  nginx: {service.dead: [enable: false, watch: [y]]}\n  x: {cmd.run: [name: new]}",
        ),
    ]);
    let plan = files.plan();
    assert_eq!((&*step(&plan, "nginx").function, &step(&plan, "nginx").args), ("dead", &mapping("enable: false")));
    assert_eq!(links(&plan, "nginx"), "watch:x watch:new watch:y");
}

#[test]
fn use_copies_arguments_but_not_requisites_nor_what_was_itself_copied() {
    let plan = main_file(
        "
x: test.nop
model: {file.managed: [name: m, mode: 640, user: ana, require: [x], use_in: [file: pushed]]}
pulled: {file.managed: [mode: 600, use: [file: model]]}
pushed: file.managed
third: {file.managed: [use: [file: pulled]]}",
    )
    .plan();
    let args = ["pulled", "pushed", "third"].map(|name| step(&plan, name).args.clone());
    assert_eq!(args, ["{mode: 600, user: ana}", "{mode: 640, user: ana}", "{mode: 600}"].map(mapping));
    assert_eq!(links(&plan, "pulled"), "");
}

#[test]
fn steps_share_no_argument() {
    let plan = main_file("a: {file.managed: [context: {n: 1}, names: [x, y]]}").plan();
    plan.steps[0].args.get("context").unwrap().as_dict().unwrap().insert("n", 2);
    assert_eq!(plan.steps[1].args, mapping("context: {n: 1}"));
}

#[test]
fn a_single_state_takes_no_requisite() {
    let plan = zester_sls::single("user.present", 1234.into(), &dict! { "uid" => 1 }).unwrap();
    assert_eq!(plan.steps[0].tag(), "user_|-1234_|-1234_|-present");
    assert!(zester_sls::single("user.present", "a".into(), &mapping("require: [b]")).is_err());
    assert!(zester_sls::single("present", "a".into(), &Dict::new()).is_err());
}

#[test]
fn every_line_ending_gives_the_same_text() {
    for ending in ["\n", "\r\n", "\r"] {
        let plan = main_file(&"a:\n  file.managed:\n    - contents: |\n        text\n".replace('\n', ending)).plan();
        assert_eq!(plan.steps[0].args, dict! { "contents" => "text\n" });
    }
}
