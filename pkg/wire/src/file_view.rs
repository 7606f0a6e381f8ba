//! Additions to Salt's file requests. Its master ignores the field, and is never sent the command.

/// The field with a number that is the same in all of a job's requests. They are then answered from the same commits.
pub const FIELD: &str = "zester_view";
/// The only key of the answer to such a request that failed. It holds the reason.
pub const FAULT: &str = "__zester_fault__";

/// Several file requests in one. `requests` lists them, each with its own `cmd`. The answer lists theirs, and may stop
/// short after the first. A master that takes this command has it as a key of its `_master_opts`.
pub const BATCH: &str = "_zester_files";
/// The most requests in a batch.
pub const LARGEST_BATCH: usize = 2000;
