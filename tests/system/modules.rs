use zester_testhost::{TestHost, json};

use crate::support::{assert_says, only};

#[test]
fn a_function_named_by_name_takes_the_arguments_beside_it() {
    let host = TestHost::new();
    let sls =
        "a: {module.run: [name: cmd.run, cmd: 'pwd; touch ran', python_shell: true, cwd: /srv, unless: test -e ran]}";
    host.preview(sls).expect_pending();
    assert_eq!(only(&host.apply(sls))["changes"], json!({"ret": "/srv"}));
    assert_says(&host.revert().expect_success(), "not revertible");
    let open_ended = host.apply("test.arg: {module.run: [args: [1], kwargs: {b: 2}]}");
    assert_eq!(only(&open_ended)["changes"]["ret"], json!({"args": [1], "kwargs": {"b": 2}}));
    host.apply("service.status: module.run").expect_failure("The following arguments are missing: m_name");
    host.apply("no.such: module.run").expect_failure("Module function no.such is not available");
    host.apply("test.false: module.run").expect_failure("Module function test.false executed");
}

#[test]
fn functions_named_by_key_run_in_order_and_any_failure_fails_the_state() {
    let host = TestHost::new();
    let sls = "a: {module.run: [test.echo: [text: one], 'test.echo:again': [two], test.ping: ]}";
    assert_eq!(
        only(&host.apply(sls))["changes"],
        json!({"test.echo": "one", "test.echo:again": "two", "test.ping": true})
    );
    host.apply("a: {module.run: [cmd.run_all: ['false']]}").expect_failure("'cmd.run_all' failed");
    host.apply("a: {module.run: [cmd.run: [touch /srv/ran], no.such: []]}")
        .expect_failure("Unavailable function: no.such.");
    host.apply("a: {module.run: [cmd.run: [touch /srv/ran], cwd: /srv]}")
        .expect_failure("'cwd' stands beside 'cmd.run'");
    assert!(!host.exists("/srv/ran"));
}

#[test]
fn module_wait_acts_only_on_a_change_and_commands_take_the_states_runas() {
    let host = TestHost::new();
    let sls = "/srv/watched: {file.managed: [contents: x]}
who: {module.wait: [cmd.run: [id -un], runas: nobody, watch: [file: /srv/watched]]}";
    assert_eq!(host.apply(sls).state("who")["changes"], json!({"cmd.run": "nobody"}));
    host.apply(sls).expect_unchanged();
}

#[test]
fn named_arguments_reach_the_function_and_its_error_fails_the_state() {
    let sls = "good: {module.run: [test.kwarg: [size: 2]]}\nbad: {module.run: [test.exception: [no luck]]}";
    let reply = TestHost::new().apply(sls).expect_failure("no luck");
    assert_eq!(reply.state("good")["changes"]["test.kwarg"]["size"], 2);
}
