//! One road for every call, from `zester-call` or from a minion's job.

mod ad_hoc;
mod engine;
mod external;
mod on_master;
mod pillar;
mod stack;
mod states;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use zester_state::Registry;

pub use ad_hoc::is_state_function;
pub use engine::{Call, Engine, Origin, Return};
pub use on_master::{call_runner, master_tops, validate_as};
pub use pillar::{PillarRequest, compile_pillar};
pub use stack::{STACK_SIZE, on_large_stack};

/// The families that the programs are assembled from.
pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        let families = zester_modules::FAMILIES.iter().chain(zester_apps::FAMILIES).chain(states::FAMILIES).copied();
        Registry::new(families).with_extensions(&zester_python::Python)
    });
    &REGISTRY
}
