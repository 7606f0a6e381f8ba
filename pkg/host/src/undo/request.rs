use super::Label;

/// What the next changes are journalled as.
#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    /// The job's id. Without one, the run is named after the time of its first change.
    pub id: Option<String>,
    /// What was asked, free of secrets.
    pub description: String,
    /// Who or what asked.
    pub by: String,
    /// A master sent the job.
    pub published: bool,
    /// The label of changes made outside any step: the execution function that is running.
    pub outside_steps: Label,
    /// `journal=False`: nothing is saved.
    pub unrecorded: bool,
}

/// An id in the form of Salt's job ids.
pub fn new_run_id() -> String {
    jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%6f").to_string()
}

/// The time as records give it.
pub fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
