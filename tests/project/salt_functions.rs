//! zester's functions beside Salt's.

use std::collections::BTreeMap;
use std::process::Command;

use zester_testhost::{project, salt_programs};

use crate::reference::assert_is_current;

/// What `salt_functions.py` prints, kept so that `make docs` works without Salt.
const LISTED: &str = include_str!("salt_functions.txt");

fn salts(kind: &str) -> impl Iterator<Item = &'static str> {
    LISTED.lines().filter_map(move |line| line.strip_prefix(kind)?.strip_prefix(' '))
}

fn section(title: &str, kind: &str, is_ours: impl Fn(&str) -> bool) -> String {
    let mut modules = BTreeMap::<_, (usize, Vec<_>)>::new();
    for name in salts(kind) {
        let (module, function) = name.split_once('.').unwrap();
        let (ours, lacking) = modules.entry(module).or_default();
        if is_ours(name) { *ours += 1 } else { lacking.push(function) }
    }
    let row = |(module, (ours, lacking)): (&&str, &(usize, Vec<&str>))| {
        (!lacking.is_empty()).then(|| format!("| `{module}` | {ours} | {} |\n", lacking.join(", ")))
    };
    format!(
        "\n## {title}\n\n| Module | Built in | Missing |\n|---|--:|---|\n{}",
        modules.iter().filter_map(row).collect::<String>()
    )
}

#[test]
fn the_reference_lists_what_salt_has_and_we_lack() {
    let registry = zester_engine::registry();
    let page = [
        format!(
            "# Salt's functions that zester lacks\n\n`make docs` writes this page from the source of Salt {}. It leaves \
             out the modules for other systems than Linux, and for proxy minions.\n\nCalling one fails by name, and \
             `state.validate` finds those that a tree uses. Where Salt is installed, [`salt_modules`](../python.md) \
             can run its own.\n",
            zester_state::SALT_VERSION
        ),
        section("State functions", "state", |name| registry.state(name).is_some()),
        section("Execution functions", "execution", |name| registry.function(name).is_some()),
    ];
    assert_is_current("docs/reference/missing.md", &page.concat());
}

#[test]
fn no_execution_function_of_salts_is_taken_for_a_state() {
    let taken: Vec<_> = salts("execution").filter(|name| zester_engine::is_state_function(name)).collect();
    assert!(taken.is_empty(), "pkg/engine/src/ad_hoc.rs has to list {taken:?}");
}

#[test]
fn the_list_is_that_of_the_installed_salt() {
    let script = project().join("tests/project/salt_functions.py");
    let printed = Command::new(salt_programs().join("python")).arg(script).output().unwrap();
    assert!(printed.stdout == LISTED.as_bytes(), "run `make docs`. {}", String::from_utf8_lossy(&printed.stderr));
}
