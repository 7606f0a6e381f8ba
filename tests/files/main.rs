//! The file, archive, ini, host and alias states, and the `file.*` functions.

mod archives;
mod downloads;
mod edits;
mod functions;
mod housekeeping;
mod limits;
mod managed;
mod patches;
mod secrets;
mod signatures;
mod tables;
mod trees;
mod values;

use zester_testhost::TestHost;

/// A host on which `script` has run in a new directory `/t`.
fn host_with(script: &str) -> TestHost {
    let host = TestHost::new();
    host.sh(&format!("umask 022; mkdir -p /t /srv/salt; cd /t\n{script}"));
    host
}

/// An SLS from one line for each state: `ID FUNCTION ARGUMENTS`, the arguments as in a YAML list.
fn sls(lines: &str) -> String {
    let state = |line: &str| {
        let mut words = line.splitn(3, ' ');
        let (id, function) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        format!("{id}:\n  {function}: [{}]\n", words.next().unwrap_or_default())
    };
    lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(state).collect()
}

/// Each state has to fail with its text, and the host has to stay as it was.
#[track_caller]
fn assert_refused(host: &TestHost, cases: &[(&str, &str)]) {
    let before = host.snapshot();
    let reply = host.apply(&cases.iter().map(|(line, _)| sls(line)).collect::<String>());
    assert_eq!(reply.states().len(), cases.len(), "{reply}");
    for (state, (line, text)) in reply.states().iter().zip(cases) {
        let says_it = state["comment"].as_str().is_some_and(|comment| comment.contains(text));
        assert!(state["result"] == false && says_it, "{line}: {state}");
    }
    host.assert_is(&before);
}

/// Every path below a directory, with its mode and owner, or its target.
fn listing(host: &TestHost, directory: &str) -> String {
    let find = r"find . -mindepth 1 -type l -printf '%P>%l\n' -o -printf '%P %m %u\n' | LC_ALL=C sort";
    host.sh(&format!("cd {directory}; {find}")).replace('\n', ", ")
}
