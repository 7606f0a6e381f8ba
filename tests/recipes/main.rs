//! Recipes, against real files, shadow-utils, apt and systemd.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod accounts;
mod commands;
mod documents;
mod examples;
mod files;
mod fleet;
mod model;
mod packages;
mod revert;
mod secrets;
mod services;

use zester_testhost::{Json, Reply, TestHost};

/// A snapshot leaves out `/srv/salt`.
const RECIPE: &str = "/srv/salt/case.yaml";

const CHANGED: &str = "succeeded changed verified normal";
const UNCHANGED: &str = "succeeded none verified normal";
const FORESEEN: &str = "succeeded changed not_performed normal";
const UNKNOWN: &str = "not_run none not_performed normal";
const REFUSED: &str = "failed none not_performed normal";
const BLOCKED: &str = "not_run none not_performed blocked_by_fail_fast";

/// Each line is the inside of a resource's flow mapping, unless it starts with a top-level key.
fn recipe(lines: &str) -> String {
    let lines = lines.lines().map(str::trim).filter(|line| !line.is_empty());
    let (resources, rest): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("id:"));
    let resources: String = resources.iter().map(|resource| format!("  - {{{resource}}}\n")).collect();
    format!("version: 1\nresources:\n{resources}{}\n", rest.join("\n"))
}

/// A command's `type` and the start of its `with`, which the caller closes.
fn shell(script: &str) -> String {
    format!("type: command, with: {{program: /bin/sh, args: [-c, '{script}']")
}

trait Recipes {
    /// Saves the [`recipe`] of these lines.
    fn save(&self, lines: &str) -> &Self;
    /// Runs a verb on the saved recipe, and insists on its exit status.
    fn verb(&self, verb: &str, status: i32) -> Reply;
    /// The same, as text.
    fn shown(&self, verb: &str) -> Reply;
    /// A plan and an audit see a change and make none, an apply makes it, all then agree, and a revert undoes it.
    fn cycle(&self, inspect: impl FnOnce(&Self)) -> Reply;
    /// A plan and an apply both fail with `text`, and change nothing.
    fn refuses(&self, lines: &str, text: &str);
    /// Saves `text`, encrypted by the `age` program to this host's identity, as `/srv/salt/PATH`.
    fn seal(&self, path: &str, text: &str);
    /// Puts a script in front of a tool. `$real` is the tool itself.
    fn wrap(&self, tool: &str, script: &str);
}

impl Recipes for TestHost {
    fn save(&self, lines: &str) -> &Self {
        self.write(RECIPE, recipe(lines))
    }

    #[track_caller]
    fn verb(&self, verb: &str, status: i32) -> Reply {
        let reply = self.call(&[&format!("recipe.{verb}"), RECIPE]);
        assert_eq!(reply.status, status, "{verb}: {reply}");
        reply
    }

    fn shown(&self, verb: &str) -> Reply {
        self.run("zester-call", &["--local", "-l", "trace", &format!("recipe.{verb}"), RECIPE])
    }

    #[track_caller]
    fn cycle(&self, inspect: impl FnOnce(&Self)) -> Reply {
        let before = self.snapshot();
        assert!(self.verb("plan", 0).column("change").contains(&"changed".into()));
        self.verb("audit", 7);
        self.assert_is(&before);
        let applied = self.verb("apply", 0);
        inspect(self);
        let again = self.verb("apply", 0);
        assert!(again.column("change").iter().all(|change| change == "none"), "{again}");
        self.verb("audit", 0);
        self.revert().expect_success();
        self.assert_is(&before);
        applied
    }

    #[track_caller]
    fn refuses(&self, lines: &str, text: &str) {
        let before = self.save(lines).snapshot();
        self.verb("plan", 4).expect_failure(text);
        let applied = self.verb("apply", 5).expect_failure(text);
        assert_eq!(applied.outcomes().last().unwrap(), REFUSED);
        self.assert_is(&before);
    }

    fn seal(&self, path: &str, text: &str) {
        self.write("/run/plain", text).write(&format!("/srv/salt/{path}"), "").sh(&format!(
            "[ -e /etc/zester/identity ] || age-keygen -o /etc/zester/identity
             age -r $(age-keygen -y /etc/zester/identity) /run/plain >/srv/salt/{path}"
        ));
    }

    fn wrap(&self, tool: &str, script: &str) {
        let path = format!("/usr/local/sbin/{tool}");
        let real = self.sh(&format!("PATH=/usr/sbin:/usr/bin which {tool}"));
        self.write(&path, format!("#!/bin/sh\nreal={real}\n{script}\n")).sh(&format!("chmod +x {path}"));
    }
}

trait Report {
    fn resources(&self) -> Vec<Json>;
    /// One field of every resource.
    fn column(&self, key: &str) -> Vec<String>;
    /// The four dimensions of every resource.
    fn outcomes(&self) -> Vec<String>;
}

fn word(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Report for Reply {
    #[track_caller]
    fn resources(&self) -> Vec<Json> {
        self.local()["resources"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn column(&self, key: &str) -> Vec<String> {
        self.resources().iter().map(|resource| word(&resource[key])).collect()
    }

    #[track_caller]
    fn outcomes(&self) -> Vec<String> {
        let dimensions = ["execution", "change", "verification", "disposition"];
        self.resources().iter().map(|resource| dimensions.map(|key| word(&resource[key])).join(" ")).collect()
    }
}

/// The names of the dimensions in which an audited resource differs, sorted.
fn drift(resource: &Json) -> String {
    let mut names: Vec<_> = resource["details"].as_array().unwrap().iter().map(|it| word(&it["dimension"])).collect();
    names.sort();
    names.join(" ")
}

/// A well-formed SHA-512 hash that is easy to search for.
fn password_hash() -> String {
    format!("$6$pepper${}", "h".repeat(86))
}
