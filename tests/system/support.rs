pub use zester_testhost::debs::{apt_host, build_debs, use_local_repository};
use zester_testhost::{Json, Reply};

/// The one result of a run.
#[track_caller]
pub fn only(reply: &Reply) -> Json {
    let [state] = &reply.states()[..] else { unreachable!("expected one result: {reply}") };
    state.clone()
}

#[track_caller]
pub fn assert_says(reply: &Reply, text: &str) {
    assert!(reply.says(text), "expected {text:?}: {reply}");
}
