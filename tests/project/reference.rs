use std::fs;

use zester_engine::runners;
use zester_modules::sys::manual;
use zester_testhost::project;
use zester_wire::operator::Client;

pub fn assert_is_current(path: &str, text: &str) {
    let path = project().join(path);
    if std::env::var_os("ZESTER_WRITE_DOCS").is_some() {
        fs::write(&path, text).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == text, "{} is out of date: run `make docs`", path.display());
}

#[test]
fn the_reference_pages_are_what_the_declarations_say() {
    let registry = zester_engine::registry();
    let runners = manual::runners_page(&runners(Client::Runner), &runners(Client::Wheel));
    let (states, functions) = (manual::states_page(registry), manual::functions_page(registry));
    for (name, page) in [("states", states), ("functions", functions), ("runners", runners)] {
        assert_is_current(&format!("docs/reference/{name}.md"), &page);
    }
}

#[test]
fn the_zester_command_knows_which_names_are_state_functions() {
    let names =
        zester_engine::registry().state_names().into_iter().filter(|name| zester_engine::is_state_function(name));
    let mut lines: Vec<_> = names.map(|name| format!("{name}\n")).collect();
    lines.sort();
    assert_is_current("pkg/fleet/state-functions.txt", &lines.concat());
}

#[test]
fn the_master_knows_which_parameters_are_secret() {
    let registry = zester_engine::registry();
    let states = registry.state_names().into_iter().map(|name| (name, registry.state(name).unwrap().signature));
    let functions =
        registry.function_names().into_iter().map(|name| (name, registry.function(name).unwrap().signature));
    let mut lines = std::collections::BTreeSet::new();
    let on_master = [Client::Runner, Client::Wheel].into_iter().flat_map(runners).map(|it| (it.name, it.signature));
    for (function, signature) in states.chain(functions).chain(on_master) {
        for (position, parameter) in signature().parameters.iter().enumerate() {
            let sounds_secret = ["password", "_pass", "stdin"].iter().any(|end| parameter.names[0].ends_with(end));
            assert!(
                parameter.is_secret || !sounds_secret || parameter.expected.contains("true"),
                "{function} {parameter:?}"
            );
            lines.extend(
                parameter
                    .names
                    .iter()
                    .filter(|_| parameter.is_secret)
                    .map(|name| format!("{function} {name} {position}\n")),
            );
        }
    }
    assert_is_current("pkg/wire/secret-parameters.txt", &lines.into_iter().collect::<String>());
}

#[test]
fn every_state_and_each_of_its_parameters_is_documented() {
    let registry = zester_engine::registry();
    for name in registry.state_names() {
        let signature = (registry.state(name).unwrap().signature)();
        let bare: Vec<_> = signature.parameters.iter().filter(|it| it.doc.is_empty()).map(|it| it.names).collect();
        assert!(!signature.doc.is_empty() && bare.is_empty(), "{name} lacks documentation: {bare:?}");
    }
}

#[test]
fn links_between_pages_lead_to_files() {
    let folders = ["", "docs", "docs/reference", "states"].map(|folder| project().join(folder));
    let pages = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.extension().is_some_and(|ending| ending == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        for target in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let is_page = target.ends_with(".md") && !target.contains("://");
            assert!(!is_page || page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
    }
}
