//! libFuzzer on the target that `FUZZ_TARGET` names. `run.sh` builds and starts it.

#![allow(clippy::disallowed_methods)]
#![no_main]

use std::sync::LazyLock;

use zester_fuzz::{TARGETS, Target};

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("FUZZ_TARGET must name a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
