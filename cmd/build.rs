//! Links the one file at a fixed address, with its everyday code together. `docs/architecture.md` says what that saves.

// It writes to Cargo's folder, not to a host.
#![allow(clippy::disallowed_methods)]

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=hot-code.txt");
    let setting = |name| env::var(name).unwrap_or_default();
    if setting("CARGO_CFG_TARGET_ENV") != "gnu" {
        return Ok(());
    }
    println!("cargo::rustc-link-arg-bin=zester-call=-no-pie");
    // Not every linker that a user may choose can insert a section.
    if setting("PROFILE") == "release" && !setting("CARGO_ENCODED_RUSTFLAGS").contains("-fuse-ld") {
        let script = Path::new(&setting("OUT_DIR")).join("hot-code.ld");
        fs::write(&script, linker_script(include_str!("hot-code.txt")))?;
        println!("cargo::rustc-link-arg-bin=zester-call=-T{}", script.display());
    }
    Ok(())
}

/// Each function is a section named after its symbol. The list leaves off the hash, which differs from build to build.
fn linker_script(functions: &str) -> String {
    let functions = functions.lines().filter(|line| !line.starts_with('#'));
    let sections: String =
        functions.map(|function| format!("    *(.text.{function}* .text.unlikely.{function}*)\n")).collect();
    format!("SECTIONS {{\n  .text.everyday : {{\n{sections}  }}\n}} INSERT BEFORE .text;\n")
}
