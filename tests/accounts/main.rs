//! Users, groups, keys and secrets against real shadow-utils, with redaction and audit.
#![allow(clippy::unwrap_used)]

mod audit;
mod foreign;
mod functions;
mod groups;
mod password_hash;
mod property;
mod records;
mod redaction;
mod revert;
mod salt_mode;
mod secrets;
mod ssh_keys;
mod strict_mode;
mod zester_mode;

use zester_testhost::{Json, Reply, TestHost};

const ACCOUNT_FILES: &str = "/etc/passwd /etc/shadow /etc/group /etc/gshadow /etc/subuid /etc/subgid";

/// A host in an account mode, after a script has set it up.
fn host(mode: &str, setup: &str) -> TestHost {
    let host = TestHost::new();
    host.configure(&format!("account_mode: {mode}")).sh(setup);
    host
}

/// One state. `arguments` are as in a YAML flow mapping, but separated by semicolons.
fn state(function: &str, name: &str, arguments: &str) -> String {
    let arguments = arguments.split(';').map(str::trim).filter(|argument| !argument.is_empty());
    let arguments: String = arguments.map(|argument| format!("    - {argument}\n")).collect();
    format!("{function}-{name}:\n  {function}:\n    - name: {name}\n{arguments}")
}

fn user(name: &str, arguments: &str) -> String {
    state("user.present", name, arguments)
}

fn group(name: &str, arguments: &str) -> String {
    state("group.present", name, arguments)
}

/// A well-formed SHA-512 hash that is easy to search for.
fn hash(letter: char) -> String {
    format!("$6$pepper${}", letter.to_string().repeat(86))
}

/// The only result of a run.
#[track_caller]
fn only(reply: &Reply) -> Json {
    let mut states = reply.states();
    assert_eq!(states.len(), 1, "{reply}");
    states.remove(0)
}

trait Accounts {
    /// An account's line in a file of `/etc`, or nothing.
    fn record(&self, file: &str, name: &str) -> String;
    fn field(&self, file: &str, name: &str, index: usize) -> String;
    /// Sorted, with the primary one.
    fn groups_of(&self, name: &str) -> String;
    fn account_files(&self) -> String;
    /// Applies `sls`, and gives the command lines that it started. `/run/trace` also has their environments.
    fn traced(&self, sls: &str, args: &[&str]) -> (Reply, Vec<String>);
    /// Insists that a preview and an apply both fail with `text`, and start no program.
    fn refuses(&self, sls: &str, text: &str);
    /// Puts a script in front of a tool. `$real` is the tool itself.
    fn wrap(&self, tool: &str, script: &str);
    /// Saves `text`, encrypted by the `age` program to this host's identity, as `/srv/salt/PATH`.
    fn seal(&self, path: &str, text: &str);
    /// Starts a process as a user, and leaves it running.
    fn occupy(&self, name: &str);
}

impl Accounts for TestHost {
    fn record(&self, file: &str, name: &str) -> String {
        self.run("grep", &["-a", &format!("^{name}:"), &format!("/etc/{file}")]).stdout.trim_end().to_owned()
    }

    fn field(&self, file: &str, name: &str, index: usize) -> String {
        self.record(file, name).split(':').nth(index).unwrap_or("no such field").to_owned()
    }

    fn groups_of(&self, name: &str) -> String {
        self.sh(&format!("id -Gn {name} | tr ' ' '\\n' | sort | xargs"))
    }

    fn account_files(&self) -> String {
        self.sh(&format!("tail -n +1 {ACCOUNT_FILES}"))
    }

    fn traced(&self, sls: &str, args: &[&str]) -> (Reply, Vec<String>) {
        self.write("/srv/salt/case.sls", sls);
        let strace = "-fvqq -s 4096 -e trace=execve -e signal=none -o /run/trace zester-call --local --out=json";
        let words: Vec<_> = strace.split(' ').chain(["state.apply", "case"]).chain(args.iter().copied()).collect();
        let reply = self.run("strace", &words);
        let argv = |line: &str| Some(line.split_once(", [\"")?.1.split_once("\"], ")?.0.replace("\", \"", " "));
        let mut commands: Vec<_> = self.read("/run/trace").lines().filter_map(argv).collect();
        assert!(commands.remove(0).starts_with("zester-call"), "{reply}");
        // The tools flush these caches themselves.
        commands.retain(|command| !command.contains("nscd") && !command.contains("sss_cache"));
        (reply, commands)
    }

    #[track_caller]
    fn refuses(&self, sls: &str, text: &str) {
        for test in ["test=True", "test=False"] {
            let (reply, commands) = self.traced(sls, &[test]);
            assert_eq!(commands, [""; 0], "{sls}");
            assert!(reply.status != 0 && reply.says(text), "{sls} should fail with {text:?}: {reply}");
        }
    }

    fn wrap(&self, tool: &str, script: &str) {
        let (real, path) =
            (self.sh(&format!("PATH=/usr/sbin:/usr/bin which {tool}")), format!("/usr/local/sbin/{tool}"));
        self.write(&path, format!("#!/bin/sh\nreal={real}\n{script}\n")).sh(&format!("chmod +x {path}"));
    }

    fn seal(&self, path: &str, text: &str) {
        self.write("/run/plain", text).write(&format!("/srv/salt/{path}"), "").sh(&format!(
            "[ -e /etc/zester/identity ] || age-keygen -o /etc/zester/identity
             age -r $(age-keygen -y /etc/zester/identity) /run/plain >/srv/salt/{path}"
        ));
    }

    fn occupy(&self, name: &str) {
        self.sh(&format!(
            "setpriv --reuid {name} sleep 1000 >/dev/null 2>&1 &
             until [ $(stat -c %U /proc/$!) = {name} ]; do sleep 0.05; done"
        ));
    }
}
