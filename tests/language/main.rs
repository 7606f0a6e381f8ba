//! The state language, run for real: order, requisites, global arguments, top files, pillar and errors.

mod errors;
mod globals;
mod inspection;
mod nesting;
mod requisites;
mod trees;
mod validation;

use zester_testhost::{Reply, TestHost};

/// States with a known outcome, for requisites to name.
const OUTCOMES: &str = "
changed: test.succeed_with_changes
quiet: test.succeed_without_changes
broken: test.fail_without_changes
half: test.fail_with_changes
";

/// A state that adds its ID to `/srv/log`, with more arguments in flow style.
fn logging(function: &str, id: &str, arguments: &str) -> String {
    format!("{id}: {{{function}: [name: echo {id} >> /srv/log, {arguments}]}}\n")
}

/// The IDs that have been logged, in order.
fn logged(host: &TestHost) -> String {
    host.sh("touch /srv/log; xargs < /srv/log")
}

/// The IDs of the states that failed, in order.
fn failures(reply: &Reply) -> String {
    let failed = reply.states().into_iter().filter(|state| state["result"] == false);
    failed.map(|state| state["__id__"].as_str().unwrap_or_default().to_owned()).collect::<Vec<_>>().join(" ")
}
