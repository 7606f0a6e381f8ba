//! What each program contains. They come from one package, so only the linker's output can tell.

use std::process::Command;

fn has_engine(program: &str) -> bool {
    let crates = ["zester_engine", "zester_modules", "zester_state", "zester_render", "zester_sls", "zester_host"];
    let symbols = crates.into_iter().flat_map(|name| ["-e", name]);
    let found = Command::new("grep").args(["-q", "-a", "-F"]).args(symbols).arg(program).status().unwrap();
    assert!(matches!(found.code(), Some(0 | 1)), "{program}");
    found.success()
}

#[test]
fn programs_that_run_no_state_do_not_link_the_engine() {
    assert!(has_engine(env!("CARGO_BIN_EXE_zester-call")));
    for program in [
        env!("CARGO_BIN_EXE_zester"),
        env!("CARGO_BIN_EXE_zester-api"),
        env!("CARGO_BIN_EXE_zester-cp"),
        env!("CARGO_BIN_EXE_zester-key"),
        env!("CARGO_BIN_EXE_zester-master"),
        env!("CARGO_BIN_EXE_zester-minion"),
        env!("CARGO_BIN_EXE_zester-run"),
    ] {
        assert!(!has_engine(program), "{program}");
    }
}
