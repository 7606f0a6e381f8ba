//! What each program contains. They come from one package, so only the linker's output can tell.

use std::process::Command;

const ENGINE: [&str; 5] = ["zester_engine", "zester_modules", "zester_state", "zester_render", "zester_sls"];

fn links(program: &str, crates: &[&str]) -> bool {
    let symbols = crates.iter().flat_map(|name| ["-e", name]);
    let found = Command::new("grep").args(["-q", "-a", "-F"]).args(symbols).arg(program).status().unwrap();
    assert!(matches!(found.code(), Some(0 | 1)), "{program}");
    found.success()
}

#[test]
fn programs_that_run_no_state_do_not_link_the_engine() {
    assert!(links(env!("CARGO_BIN_EXE_zester-call"), &ENGINE));
    // It starts git through the host crate.
    assert!(!links(env!("CARGO_BIN_EXE_zester-master"), &ENGINE));
    for program in [
        env!("CARGO_BIN_EXE_zester"),
        env!("CARGO_BIN_EXE_zester-api"),
        env!("CARGO_BIN_EXE_zester-cp"),
        env!("CARGO_BIN_EXE_zester-key"),
        env!("CARGO_BIN_EXE_zester-minion"),
        env!("CARGO_BIN_EXE_zester-run"),
    ] {
        assert!(!links(program, &ENGINE) && !links(program, &["zester_host"]), "{program}");
    }
}
