//! The files in `cases` hold templates, each followed by what Salt 3008.4 makes of it:
//!
//! - `= text`, or `=" "text"` in JSON where the edges or line breaks matter;
//! - `!` for an error.
//!
//! A line that starts with `##` is a heading, and `@ path "text"` adds a file. `⏎` stands for a line break.

use zester_value::json;

use crate::world::World;

pub fn cases(file: &str) -> (World, Vec<(String, Option<String>)>) {
    let unquoted = |text| json::load(text).unwrap().to_string();
    let (mut world, mut cases) = (World::default(), Vec::new());
    let mut lines = file.lines().filter(|line| !line.is_empty() && !line.starts_with("##"));
    while let Some(line) = lines.next() {
        if let Some((path, text)) = line.strip_prefix("@ ").and_then(|rest| rest.split_once(' ')) {
            world = world.with(path, unquoted(text));
            continue;
        }
        let answer = lines.next().unwrap();
        let expected = answer.strip_prefix("=\" ").map(unquoted).or_else(|| answer.strip_prefix("= ").map(Into::into));
        assert!(expected.is_some() || answer == "!", "no answer follows {line}");
        cases.push((line.replace('⏎', "\n"), expected));
    }
    (world, cases)
}

fn check(file: &str) {
    let (world, cases) = cases(file);
    assert!(!cases.is_empty());
    let differences = cases.iter().filter_map(|(template, expected)| {
        let ours = world.template(template).map_err(|error| error.message);
        (ours.as_ref().ok() != expected.as_ref())
            .then(|| format!("{template}\n  Salt: {expected:?}\n  ours: {ours:?}\n"))
    });
    let report: String = differences.collect();
    assert!(report.is_empty(), "{report}");
}

macro_rules! case_files {
    ($($test:ident => $file:literal,)+) => {
        pub const FILES: &[&str] = &[$(include_str!(concat!("cases/", $file))),+];
        $(#[test]
        fn $test() {
            check(include_str!(concat!("cases/", $file)));
        })+
    };
}

case_files! {
    values_print_and_share_as_in_python => "traps.txt",
    tags_and_scopes_work_as_in_jinja => "tags.txt",
    operators_and_formatting_work_as_in_python => "operators.txt",
    methods_work_as_in_python => "methods.txt",
    filters_and_tests_work_as_in_jinja => "jinja_filters.txt",
    salts_own_filters_give_salts_values => "salt_filters.txt",
}
