//! The kernel's packet filter, through `nft`.

mod functions;
mod listing;
mod rule;
mod rule_states;
mod saving;
mod states;
mod step;
mod table;
mod undo;

use zester_host::process::which;
use zester_host::undo::kind;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<rule_states::Append>("nftables.append"),
        state::<states::ChainAbsent>("nftables.chain_absent"),
        state::<states::ChainPresent>("nftables.chain_present"),
        state::<rule_states::Delete>("nftables.delete"),
        state::<states::Flush>("nftables.flush"),
        state::<rule_states::Insert>("nftables.insert"),
        state::<states::SetPolicy>("nftables.set_policy"),
        state::<states::TableAbsent>("nftables.table_absent"),
        state::<states::TablePresent>("nftables.table_present"),
    ],
    functions: functions::ALL,
    undo: &[kind::<undo::Filtered>()],
    needs: &[Need { module: "nftables", is_met: |_| which("nft").is_some() }],
    ..Family::EMPTY
};
