//! Trees so large that quadratic work on them would outlast any test run, and trees past a limit.

use zester_sls::PillarRequest;

use crate::{Files, assert_says, links, main_file, step};

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn many_files(files: &[(String, String)]) -> Files {
    Files::new(&Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text))))
}

#[test]
fn each_state_of_a_long_written_out_file_knows_its_line() {
    let plan = main_file(&format!("{{# one\ntwo #}}\n{}", repeated(30_000, |n| format!("s{n}: test.nop")))).plan();
    assert!(plan.steps.iter().zip(3..).all(|(step, line)| step.origin.as_ref().unwrap().line == Some(line)));
}

#[test]
fn many_globs_exclusions_and_names_of_arguments_find_their_states() {
    let states = repeated(10_000, |n| {
        format!(
            "/srv/{n}.conf: {{file.managed: [source: from{n}]}}\ngone{n}: test.nop\n\
             s{n}: {{test.nop: [require: ['/srv*/{n}.conf', '*v/7.c*'], onchanges_in: [file: last]]}}"
        )
    });
    let exclusions = repeated(10_000, |n| format!("- id: gone{n}"));
    let plan = main_file(&format!("{states}end: {{file.managed: [source: last]}}\nexclude:\n{exclusions}")).plan();
    assert_eq!(plan.steps.len(), 20_001);
    assert_eq!(links(&plan, "s9000"), "require:/srv/7.conf require:/srv/9000.conf");
    assert_eq!(step(&plan, "end").requisites.len(), 10_000);
}

#[test]
fn only_the_first_of_a_great_many_faults_get_a_suggestion() {
    let states = repeated(5_000, |n| format!("state{n}: {{test.nop: [require_in: [stat{n}]]}}"));
    let suggested = |texts: &[String]| (texts.len(), texts.iter().filter(|text| text.contains("did you mean")).count());
    assert_eq!(suggested(&main_file(&states).plan().warnings), (5_000, 20));
    let states = repeated(5_000, |n| format!("state{n}: test.nop"));
    let extensions = repeated(5_000, |n| format!("  stat{n}: {{test: [a: 1]}}"));
    let errors = main_file(&format!("{states}extend:\n{extensions}")).compile().unwrap_err();
    assert_eq!(suggested(&errors.messages()), (5_000, 20));
}

#[test]
fn thousands_of_pillar_files_merge_by_each_strategy() {
    let mut files = vec![("top.sls".to_owned(), "base: {'*': ['users.*']}".to_owned())];
    files.push(("users/0000.sls".into(), String::new()));
    files.extend((1..=3_000).map(|n| {
        (
            format!("users/{n:04}.sls"),
            format!("{{include: ['.0000'], user{n}: {{uid: {n}}}, all: [{{uid: {n}}}, root]}}"),
        )
    }));
    let mut files = many_files(&files);
    for (settings, listed) in [("pillar_merge_lists: true", 3_001), ("pillar_source_merging_strategy: overwrite", 2)] {
        files = files.with_settings(settings);
        let pillar = files.tree(|tree| tree.compile_pillar(&PillarRequest::default())).into_dict(false);
        assert_eq!((pillar.len(), pillar.get("all").unwrap().as_list().unwrap().len()), (3_001, listed));
    }
}

#[test]
fn a_file_past_the_limit_is_refused_however_it_is_reached() {
    for main in ["include: [big]", "{% include 'big.sls' %}", "{% import_yaml 'big.sls' as big %}"] {
        let files = Files::new(&[("main.sls", main), ("big.sls", "")]);
        std::fs::File::create(files.folder.path().join("base/big.sls")).unwrap().set_len(1 << 40).unwrap();
        assert_says(&files.error(), &["salt://big.sls is larger than 16 MiB", "main.sls:1"]);
    }
}

#[test]
fn a_fifo_in_a_root_is_no_file() {
    let files = main_file("include: [pipe]");
    assert!(
        std::process::Command::new("mkfifo").arg(files.folder.path().join("base/pipe.sls")).status().unwrap().success()
    );
    assert_says(&files.error(), &["Specified SLS pipe in saltenv base is not available"]);
}

#[test]
fn a_few_lines_cannot_stand_for_endless_states_or_links() {
    let names = "{{ range(5000) | list }}";
    let error = main_file(&format!("a: {{test.nop: [names: {names}, data: {names}]}}")).error();
    assert_says(&error, &["The states and their arguments come to more than 20000000 values", "at main.sls:1"]);
    let users = repeated(2_100, |n| format!("s{n}: {{test.nop: [use: [sls: main]]}}"));
    assert_says(&main_file(&users).error(), &["The requisites make more than 20000000 links"]);
}

#[test]
fn a_few_lines_cannot_stand_for_an_endless_pillar_or_top_file() {
    let errors = |files: &[(&str, &str)]| {
        let pillar = Files::new(files).tree(|tree| tree.compile_pillar(&PillarRequest::default()));
        zester_sls::Errors(pillar.errors).to_string()
    };
    let copies = "include:\n{% for n in range(1000) %}\n- b: {key: k{{ n }}}{% endfor %}";
    let error = errors(&[("top.sls", "base: {'*': [a]}"), ("a.sls", copies), ("b.sls", "b: {{ 'b' * 1000000 }}")]);
    assert_says(&error, &["The pillar's files come to more than 8000000 values", "at a.sls:"]);
    let error = errors(&[("top.sls", "include: [a]"), ("a.sls", "include: ['{{ sls }}/']")]);
    assert_says(&error, &["Includes nest more than 100 files deep"]);
    let doubling = "include: {{ [sls ~ '/', sls ~ '.'] }}";
    let error = errors(&[("top.sls", "include: [a]"), ("a.sls", doubling)]);
    assert_says(&error, &["The tree renders more than 50000 files"]);
}
