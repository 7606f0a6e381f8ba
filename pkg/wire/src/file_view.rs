//! An addition to Salt's file requests, which its master ignores.

/// The field with a number that is the same in all of a job's requests. They are then answered from the same commits.
pub const FIELD: &str = "zester_view";
/// The only key of the answer to such a request that failed. It holds the reason.
pub const FAULT: &str = "__zester_fault__";
