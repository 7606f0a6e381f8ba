//! Has the linker put the functions of `zester-call` that `hot-code.txt` lists side by side. `make hot-code` writes it.
//!
//! The kernel maps code in blocks of 64 KiB or more. Scattered among the rest, the little that a usual run executes
//! would make nearly all of the program resident. A name that no longer exists matches nothing, and does no harm.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs, io};

fn linker_script(names: &str) -> String {
    let exact: String = names.lines().map(|name| format!(".text.{name}\n")).collect();
    // Another compiler ends the names in other hashes. Without its hash, a name also matches unused generic instances.
    let stems: BTreeSet<_> = names.lines().filter_map(|name| Some(name.rsplit_once("17h")?.0)).collect();
    let alike: String = stems.iter().map(|stem| format!(".text.{stem}17h*\n")).collect();
    format!("SECTIONS {{ .text.hot : {{ *({exact}) *({alike}) }} }} INSERT BEFORE .text;\n")
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=hot-code.txt");
    let variable = |name| env::var(name).unwrap_or_default();
    // Rust's default linkers, lld and GNU ld, take such a script. mold and gold do not.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let is_chosen = env::var_os("RUSTC_LINKER").is_some() || ["link", "-ld"].iter().any(|word| flags.contains(word));
    if variable("PROFILE") != "release" || is_chosen {
        return Ok(());
    }
    let script = Path::new(&variable("OUT_DIR")).join("hot-code.ld");
    fs::write(&script, linker_script(&fs::read_to_string("hot-code.txt")?))?;
    println!("cargo::rustc-link-arg-bin=zester-call=-T{}", script.display());
    Ok(())
}
