use crate::{Files, assert_says, names, step};

#[test]
fn includes_run_first_and_load_once_even_in_a_circle() {
    let files = Files::new(&[
        ("main.sls", "main: test.nop\ninclude: [app, app.db.schema]"),
        ("app/init.sls", "include: [.db.schema]\napp: test.nop"),
        ("app/db/schema.sls", "include: [..common]\nschema: test.nop"),
        ("app/common.sls", "include: [app, main]\n{{ sls }}: test.nop"),
    ]);
    assert_eq!(names(&files.plan()), "app.common schema app main");
}

#[test]
fn an_include_may_be_a_glob_or_from_another_environment() {
    let files = Files::new(&[
        ("main.sls", "include: ['parts.*', dev: extra]"),
        ("parts/b/init.sls", "b: test.nop"),
        ("parts/a.sls", "a: test.nop"),
        ("dev:extra.sls", "include: [more]"),
        ("dev:more.sls", "{{ saltenv }}: test.nop"),
    ]);
    let plan = files.plan();
    assert_eq!((names(&plan).as_str(), &*step(&plan, "dev").saltenv), ("a b dev", "dev"));
}

#[test]
fn exclude_removes_files_and_ids() {
    let files = Files::new(&[
        ("main.sls", "include: [old.one]\nexclude: [sls: 'old.*', id: b]\na: test.nop\nb: test.nop"),
        ("old/one.sls", "old: test.nop\nextend: {a: {test: [name: renamed]}}"),
    ]);
    assert_eq!(names(&files.plan()), "a");
}

#[test]
fn zy_files_are_found_after_sls_files_and_have_their_own_names_for_data() {
    let files = Files::new(&[
        ("main/init.zy", "include: [both]\n{{ facts.os }}-{{ settings.role }}: test.nop"),
        ("both.zy", "zy: test.nop"),
        ("both/init.sls", "sls: test.nop"),
    ]);
    assert_eq!(names(&files.plan()), "sls Debian-front");
}

#[test]
fn includes_that_nest_without_end_are_refused() {
    let texts: Vec<_> = (0..120).map(|n| (format!("s{n}.sls"), format!("include: [s{}]", n + 1))).collect();
    let mut files: Vec<_> = texts.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
    files.push(("main.sls", "include: [s0]"));
    assert_says(&Files::new(&files).error(), &["Includes nest more than 100"]);
}

#[test]
fn a_dot_includes_the_folders_own_file_once_under_salts_name_for_it() {
    let files = Files::new(&[
        ("main.sls", "include: [app.extra, app]\nlast: {test.nop: [order: 1, require: [sls: app]]}"),
        ("app/extra.sls", "include: [.]"),
        ("app/init.sls", "{{ sls }}: test.nop"),
    ]);
    assert_eq!(names(&files.plan()), "app. last");
}

#[test]
fn a_relative_include_keeps_the_slash_in_its_includers_name() {
    let files = Files::new(&[
        ("main.sls", "include: [roles/web]"),
        ("roles/web/init.sls", "include: [.site]"),
        ("roles/web/site.sls", "a: {test.nop: [require: [b]]}"),
    ]);
    crate::assert_says(&files.error(), &["in SLS [roles/web.site]"]);
}
