//! The kernel's packet filter, through `iptables` and `ip6tables`.

mod dump;
mod functions;
mod rule;
mod saving;
mod states;
mod table;
mod undo;

use zester_host::process::which;
use zester_host::undo::kind;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<states::Append>("iptables.append"),
        state::<states::ChainAbsent>("iptables.chain_absent"),
        state::<states::ChainPresent>("iptables.chain_present"),
        state::<states::Delete>("iptables.delete"),
        state::<states::Flush>("iptables.flush"),
        state::<states::Insert>("iptables.insert"),
        state::<states::SetPolicy>("iptables.set_policy"),
    ],
    functions: functions::ALL,
    undo: &[kind::<undo::Filtered>()],
    needs: &[Need { module: "iptables", is_met: |_| which("iptables").is_some() }],
    rehearsed: Rehearsed::Reading(&[
        "iptables.build_rule",
        "iptables.check*",
        "iptables.get_policy",
        "iptables.version",
    ]),
};
