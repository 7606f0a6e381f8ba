//! Snapshots of what people read. After a deliberate change, `make snapshots` writes them again: review the diff.
//!
//! No state runs here, so these need neither root nor a disposable host.

#![allow(clippy::disallowed_methods)]
#![cfg(test)]

mod errors;
mod help;
mod outputters;

use std::process::Command;

use tempfile::TempDir;
use zester_testhost::programs;

/// Settings in `etc`, states in `states` and pillar in `pillar`, all in a folder that snapshots call `$SITE`.
struct Site(TempDir);

impl Site {
    fn new(files: &[(&str, &str)]) -> Self {
        let site = Self(TempDir::new().unwrap());
        let top = site.0.path().display();
        let own = format!("id: web1\nroot_dir: {top}\nfile_client: local\n");
        let roots = format!("file_roots: {{base: [{top}/states]}}\npillar_roots: {{base: [{top}/pillar]}}\n");
        for (path, text) in [("etc/minion", &*(own + &roots))].iter().chain(files) {
            let path = site.0.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        site
    }

    /// The command, all that it printed, and its status.
    fn run(&self, line: &str) -> String {
        let mut words = line.split(' ');
        let mut command = Command::new(programs().join(words.next().unwrap()));
        let output = command.args(words).env_clear().current_dir(self.0.path()).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let err: String = err.lines().map(|line| format!("stderr: {line}\n")).collect();
        let text = format!("$ {line}\n{out}{err}{}\n", output.status);
        text.replace(self.0.path().to_str().unwrap(), "$SITE")
    }

    fn call(&self, arguments: &str) -> String {
        self.run(&format!("zester-call -c etc {arguments}"))
    }
}
