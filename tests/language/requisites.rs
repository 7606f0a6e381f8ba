use zester_testhost::{Reply, TestHost};

use crate::{OUTCOMES, failures, logged, logging};

fn apply(host: &TestHost, function: &str, states: &[(&str, &str)]) -> Reply {
    let states: String = states.iter().map(|(id, arguments)| logging(function, id, arguments)).collect();
    host.apply(&format!("{OUTCOMES}{states}"))
}

#[test]
fn states_run_as_written_with_includes_and_requisites_first() {
    let host = TestHost::new();
    host.write("/srv/salt/part.sls", logging("cmd.run", "included", ""));
    let states =
        [("last", "order: last"), ("user", "require: [needed]"), ("plain", ""), ("needed", ""), ("first", "order: 1")];
    let states: String = states.iter().map(|(id, arguments)| logging("cmd.run", id, arguments)).collect();
    host.apply(&format!("{states}include: [part]")).expect_success();
    assert_eq!(logged(&host), "first included needed user plain last");
}

#[test]
fn a_failed_requirement_fails_all_that_depend_on_it() {
    let host = TestHost::new();
    let reply = apply(
        &host,
        "cmd.run",
        &[
            ("met", "require: [changed, quiet]"),
            ("unmet", "require: [quiet, broken]"),
            ("onward", "require: [unmet]"),
            ("either", "require_any: [broken, quiet]"),
            ("neither", "require_any: [broken, half]"),
        ],
    );
    assert_eq!([logged(&host), failures(&reply)], ["met either", "broken half unmet onward neither"]);
    assert_eq!(reply.state("unmet")["comment"], "One or more requisite failed: case.broken");
    assert_ne!(reply.status, 0);
}

#[test]
fn onchanges_needs_one_target_that_changed_and_succeeded() {
    let host = TestHost::new();
    let reply = apply(
        &host,
        "cmd.run",
        &[
            ("one", "onchanges: [quiet, changed]"),
            ("none", "onchanges: [quiet]"),
            ("failed", "onchanges: [half]"),
            ("any", "onchanges_any: [broken, changed]"),
        ],
    );
    assert_eq!([logged(&host), failures(&reply)], ["one any", "broken half"]);
}

#[test]
fn onfail_needs_one_failure_and_onfail_all_needs_them_all() {
    let host = TestHost::new();
    apply(
        &host,
        "cmd.run",
        &[
            ("one", "onfail: [quiet, broken]"),
            ("none", "onfail: [quiet]"),
            ("any", "onfail_any: [changed, half]"),
            ("some", "onfail_all: [quiet, broken]"),
            ("all", "onfail_all: [half, broken]"),
            ("unchanged", "onfail: [broken], onchanges: [quiet]"),
        ],
    );
    assert_eq!(logged(&host), "one any all");
}

#[test]
fn watch_reacts_to_a_change_and_fails_with_its_target() {
    let host = TestHost::new();
    let reply = apply(
        &host,
        "cmd.wait",
        &[
            ("woken", "watch: [quiet, changed]"),
            ("asleep", "watch: [quiet]"),
            ("blocked", "watch: [changed, broken]"),
            ("any", "watch_any: [changed, broken]"),
            ("guarded", "watch: [changed], onlyif: 'false'"),
        ],
    );
    assert_eq!([logged(&host), failures(&reply)], ["woken any", "broken half blocked"]);
}

#[test]
fn a_listener_runs_once_after_everything_else() {
    let host = TestHost::new();
    let sls = [
        logging("cmd.wait", "reload", "listen: [one]"),
        logging("cmd.run", "one", ""),
        logging("cmd.run", "two", "listen_in: [cmd: reload]"),
        logging("cmd.run", "end", "order: last"),
    ];
    let reply = host.apply(&sls.concat()).expect_success();
    assert_eq!(logged(&host), "one two end reload");
    assert_eq!(reply.order(), ["reload", "one", "two", "end", "listener_reload"]);
}

const SITE: &str = "site: {file.managed: [name: /srv/site, contents: new]}\n";

#[test]
fn a_prereq_runs_only_just_before_its_target_changes() {
    let host = TestHost::new();
    host.write("/srv/site", "old\n");
    let sls = format!("{SITE}drain: {{cmd.run: [name: cat /srv/site >> /srv/log, prereq: [file: site]]}}");
    host.preview(&sls).expect_pending();
    host.apply(&sls).expect_changed();
    host.apply(&sls).expect_unchanged();
    assert_eq!([logged(&host), host.read("/srv/site")], ["old", "new\n"]);
}

#[test]
fn a_failed_prereq_leaves_its_target_alone() {
    let host = TestHost::new();
    let reply = host.apply(&format!("{SITE}drain: {{cmd.run: [name: exit 1, prereq: [site]]}}"));
    assert_eq!(failures(&reply), "drain site");
    assert!(!host.exists("/srv/site"));
}

#[test]
fn a_state_that_watches_itself_runs_with_a_warning() {
    let host = TestHost::new();
    let reply = host.apply(&logging("cmd.run", "itself", "watch_in: [cmd: itself]")).expect_changed();
    assert!(reply.stderr.contains("target of its own watch"), "{reply}");
    assert_eq!(logged(&host), "itself");
}

#[test]
fn a_prereq_is_skipped_after_a_target_that_will_not_run() {
    let host = TestHost::new();
    let reply = apply(&host, "cmd.run", &[("drain", "prereq: [site]"), ("site", "onchanges: [quiet]")]);
    assert_eq!([logged(&host), reply.order()[4..].join(" ")], ["", "site drain"]);
}

#[test]
fn the_far_end_of_a_prereq_chain_is_not_judged_before_its_requisites_have_run() {
    let host = TestHost::new();
    apply(
        &host,
        "cmd.run",
        &[
            ("middle", "prereq: [far]"),
            ("near", "prereq: [middle]"),
            ("far", "onchanges: [quiet, late]"),
            ("late", "require: [later]"),
            ("later", "order: last"),
        ],
    );
    assert!(logged(&host).ends_with("late middle far"), "{}", logged(&host));
}

#[test]
fn an_ignored_difference_is_written_and_sets_nothing_off() {
    let host = TestHost::new();
    let others = [
        logging("cmd.run", "before", "prereq: [conf]"),
        logging("cmd.run", "after", "onchanges: [conf]"),
        logging("cmd.wait", "watcher", "watch: [conf]"),
    ];
    let ignoring = "ignore_ordering: true, ignore_whitespace: true, ignore_comment_characters: ';'";
    let sls = format!("conf: {{file.managed: [name: /srv/conf, contents: [a, b], {ignoring}]}}\n{}", others.concat());
    host.write("/srv/conf", "; old\n  b\n\na ; why\n");
    host.apply(&sls).expect_changed();
    assert_eq!([logged(&host), host.read("/srv/conf")], ["", "a\nb\n"]);
    host.write("/srv/conf", "a\nc\n");
    host.apply(&sls).expect_changed();
    assert_eq!(logged(&host), "before after watcher");
}
