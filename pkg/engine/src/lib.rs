//! One road for every call, from `zester-call` or from a minion's job.

mod ad_hoc;
mod confirm;
mod engine;
mod external;
mod master_worker;
mod on_master;
mod pillar;
pub mod rehearsal;
mod runners;
mod stack;
mod states;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use zester_state::{Family, Registry};

pub use zester_sls::without_notes;

pub use ad_hoc::is_state_function;
pub use confirm::{ARGUMENT as CONFIRMATION_ARGUMENT, Watchdog};
pub use engine::{Call, Engine, Origin, Return};
pub use master_worker::MasterWorker;
pub use on_master::{master_tops, render_on_master};
pub use pillar::{PillarRequest, compile_pillar};
pub use runners::{Ran, run_runner, runners};
pub use stack::{STACK_SIZE, on_large_stack};

/// The families that the programs are assembled from.
pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> =
        LazyLock::new(|| Registry::new(families()).with_extensions(&zester_python::Python));
    &REGISTRY
}

fn families() -> impl Iterator<Item = &'static Family> + Clone {
    const LISTS: [&[&Family]; 5] = [
        zester_modules::FAMILIES,
        zester_apps::FAMILIES,
        zester_runners::FAMILIES,
        states::FAMILIES,
        &[&confirm::FAMILY, &runners::FAMILY, &zester_beacons::FAMILY],
    ];
    LISTS.into_iter().flatten().copied()
}
