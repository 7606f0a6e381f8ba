//! Links the one file at a fixed address. `docs/architecture.md` says what that saves and costs.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|library| library == "gnu") {
        println!("cargo::rustc-link-arg-bin=zester-call=-no-pie");
    }
}
