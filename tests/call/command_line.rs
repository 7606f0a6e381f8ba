use zester_testhost::{TestHost, json};

#[test]
fn words_are_parsed_as_salt_parses_them() {
    let reply = TestHost::new().call(&["test.arg", "1", "yes", "0644", "a: b", "list=[1, x]", "text=a=b"]);
    assert_eq!(reply.local(), json!({"args": [1, true, 644, "a: b"], "kwargs": {"list": [1, "x"], "text": "a=b"}}));
}

#[test]
fn a_state_function_can_be_called_ad_hoc() {
    let host = TestHost::new();
    let reply = host.call(&["test.succeed_with_changes", "demo"]).expect_changed();
    assert_eq!(reply.local()["test_|-demo_|-demo_|-succeed_with_changes"]["comment"], "Success!");
    host.call(&["test.succeed_with_changes", "demo", "test=True"]).expect_pending();
    assert_eq!(host.call(&["test.fail_without_changes", "demo"]).status, 1);
    assert_eq!(host.call(&["--retcode-passthrough", "test.fail_without_changes", "demo"]).status, 2);
}

#[test]
fn mistakes_are_named_with_a_suggestion() {
    let host = TestHost::new();
    host.call(&["test.pnig"]).expect_failure("'test.pnig' is not available. Did you mean 'test.ping'?");
    host.call(&["test.configurable_test_state", "x", "chnages=1"]).expect_failure("Did you mean 'changes'?");
    host.call(&["test.configurable_test_state", "x", "changes=[]"])
        .expect_failure("'changes' must be true, false or Random");
    host.call(&["test.echo"]).expect_failure("Missing parameter text");
}

#[test]
fn local_needs_no_settings() {
    let host = TestHost::new();
    host.sh("rm -r /etc/zester");
    assert_eq!(host.call(&["test.ping"]).expect_success().local(), true);
}
