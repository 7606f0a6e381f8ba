//! What runs on the master: runners, `wheel`, orchestration's states and reactions.
//!
//! They are ordinary functions and states, which reach the master through its socket, as the commands do.

mod cache;
mod calling;
mod events;
mod fileserver;
mod jobs;
mod manage;
mod misc;
mod orchestrate;
pub mod reactions;
mod rollout;
mod saltutil;
mod seat;
mod store;
mod wheel;

pub use seat::{Seat, ShownAs};
use zester_state::{Family, Function};
use zester_wire::operator::Client;

/// What states and templates can use, on the master or on a minion that shares its host.
pub const FAMILIES: &[&Family] = &[&orchestrate::FAMILY, &saltutil::FAMILY];

const RUNNERS: &[&[Function]] = &[
    cache::RUNNERS,
    events::RUNNERS,
    fileserver::RUNNERS,
    jobs::RUNNERS,
    manage::RUNNERS,
    misc::RUNNERS,
    orchestrate::RUNNERS,
    rollout::RUNNERS,
    store::RUNNERS,
];

/// Those that need nothing but the master. The engine has more.
pub fn functions(client: Client) -> impl Iterator<Item = &'static Function> {
    let lists = if client == Client::Wheel { &[wheel::FUNCTIONS] } else { RUNNERS };
    lists.iter().copied().flatten()
}
