use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::Output;

use crate::Json;

/// What a program printed, and how it ended.
#[derive(Clone, Debug)]
pub struct Reply {
    /// 128 plus the signal, if one ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Reply {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap_or(0)),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "status {}\n{}{}", self.status, self.stdout, self.stderr)
    }
}

fn has_changes(state: &Json) -> bool {
    state["changes"].as_object().is_some_and(|changes| !changes.is_empty())
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Json {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }

    /// What `zester-call` returned.
    #[track_caller]
    pub fn local(&self) -> Json {
        self.json()["local"].take()
    }

    /// The results of a run, in the order they ran.
    #[track_caller]
    pub fn states(&self) -> Vec<Json> {
        let Json::Object(states) = self.local() else { panic!("not the results of a run: {self}") };
        let mut states: Vec<_> = states.into_iter().map(|(_, state)| state).collect();
        states.sort_by_key(|state| state["__run_num__"].as_u64());
        states
    }

    /// The first result with this ID.
    #[track_caller]
    pub fn state(&self, id: &str) -> Json {
        let Some(state) = self.states().into_iter().find(|state| state["__id__"] == id) else {
            panic!("no state {id}: {self}")
        };
        state
    }

    /// The IDs, in the order they ran.
    #[track_caller]
    pub fn order(&self) -> Vec<String> {
        self.states().iter().map(|state| state["__id__"].as_str().unwrap_or_default().to_owned()).collect()
    }

    /// Whether either stream has this text.
    pub fn says(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn expect_success(self) -> Self {
        assert_eq!(self.status, 0, "expected success: {self}");
        self
    }

    /// A non-zero status, and this text in the output.
    #[track_caller]
    pub fn expect_failure(self, text: &str) -> Self {
        assert!(self.status != 0 && self.says(text), "expected a failure that says {text:?}: {self}");
        self
    }

    #[track_caller]
    pub fn expect_changed(self) -> Self {
        assert!(self.states().iter().any(has_changes), "expected a change: {self}");
        self.expect_success()
    }

    #[track_caller]
    pub fn expect_unchanged(self) -> Self {
        assert!(
            self.states().iter().all(|state| state["result"] == true && !has_changes(state)),
            "expected no change: {self}"
        );
        self.expect_success()
    }

    /// A preview that predicts a change.
    #[track_caller]
    pub fn expect_pending(self) -> Self {
        assert!(self.states().iter().any(|state| state["result"].is_null()), "expected a predicted change: {self}");
        self.expect_success()
    }
}
