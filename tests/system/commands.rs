use zester_testhost::{TestHost, json, wait_until};

use crate::support::{assert_says, only};

#[test]
fn a_shell_reads_a_command_from_the_command_line_but_not_from_a_template() {
    let host = TestHost::new();
    assert_eq!(host.call(&["cmd.run", "echo a | wc -c"]).local(), "2");
    let sls = r#"a: {test.show_notification: [text: "{{ salt['cmd.run']('echo a | wc -c') }}, {{ salt['cmd.shell']('echo a | wc -c') }}"]}"#;
    assert_eq!(only(&host.apply(sls))["comment"], "a | wc -c, 2");
    assert_eq!(host.call(&["cmd.run", "echo {{ grains.id }}", "template=jinja"]).local(), "web1");
}

#[test]
fn a_command_from_the_command_line_gives_its_status_and_is_not_a_run() {
    let host = TestHost::new();
    let reply = host.call(&["cmd.run_all", "echo out; echo err >&2; exit 3"]).expect_failure("err");
    assert_eq!([&reply.local()["retcode"], &reply.local()["stdout"]], [&json!(3), &json!("out")]);
    host.call(&["cmd.retcode", "exit 3", "ignore_retcode=True"]).expect_success();
    assert_eq!(host.call(&["state.runs"]).local(), json!([]));
}

#[test]
fn runas_takes_the_accounts_groups_home_and_profile() {
    let host = TestHost::new();
    host.sh("groupadd media; useradd -m -G media wes; echo 'echo noise; export FROM_PROFILE=yes' >/home/wes/.profile");
    let sls = "a:
      cmd.run:
        - name: echo $(id -un) $(id -Gn) $PWD $FROM_PROFILE $EXTRA
        - runas: wes
        - env: [EXTRA: 1]
        - onlyif: test $(id -un) = wes";
    assert_eq!(only(&host.apply(sls))["changes"]["stdout"], "wes wes media /home/wes yes 1");
    host.apply("id: {cmd.run: [runas: nobody-here]}").expect_failure("User 'nobody-here' is not available");
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let host = TestHost::new();
    host.apply("a: {cmd.run: [command: 'sleep 600 & sleep 600', timeout: 0.5]}").expect_failure("Timed out after 0.5");
    wait_until("no sleep is left", || host.try_sh("grep -x sleep /proc/[0-9]*/comm").stdout.is_empty());
    host.apply("sleep 600: {cmd.run: [timeout: 0.1, ignore_timeout: true]}").expect_changed();
}

#[test]
fn output_is_bounded_and_can_be_hidden_or_decide_the_result() {
    let host = TestHost::new();
    assert_says(
        &host.apply("'yes | head -c 17000000': cmd.run").expect_changed(),
        "[222784 more bytes of output were dropped]",
    );
    let hidden =
        host.apply("'echo fine; exit 1': {cmd.run: [hide_output: true, success_stdout: fine]}").expect_changed();
    assert_eq!(only(&hidden)["changes"]["stdout"], "");
    host.apply("exit 7: {cmd.run: [success_retcodes: '6, 7']}").expect_changed();
}

#[test]
fn revert_runs_the_given_command_as_the_first_one_ran_and_names_what_has_none() {
    let host = TestHost::new();
    let sls = "
touch /srv/stays: cmd.run
touch $NAME: {cmd.run: [cwd: /srv, env: {NAME: goes}, revert: rm $NAME]}";
    host.preview(sls).expect_pending();
    host.apply(sls).expect_changed();
    host.call(&["state.revert", "test=True"]).expect_pending();
    assert!(host.exists("/srv/goes"));
    assert_says(&host.revert().expect_changed(), "not revertible");
    assert_eq!((host.exists("/srv/stays"), host.exists("/srv/goes")), (true, false));
}

#[test]
fn the_undo_of_a_command_that_failed_is_not_run() {
    let host = TestHost::new();
    host.write("/srv/data/rows", "precious");
    host.apply("mkdir /srv/data: {cmd.run: [revert: rm -r /srv/data]}").expect_failure("File exists");
    assert_says(&host.revert(), "the command failed");
    assert!(host.exists("/srv/data/rows"));
}

#[test]
fn a_stateful_command_reports_its_own_changes_and_previews_with_its_test_name() {
    let host = TestHost::new();
    let sls = r#"a:
      cmd.run:
        - name: echo working; echo "changed=yes comment='did it' rows=3"
        - stateful: [test_name: echo changed=no]"#;
    host.preview(sls).expect_unchanged();
    host.apply("echo changed=no: {cmd.run: [stateful: true]}").expect_unchanged();
    assert_eq!(host.call(&["state.runs"]).local(), json!([]));
    let state = only(&host.apply(sls));
    assert_eq!([&state["comment"], &state["changes"]["rows"], &state["changes"]["stdout"]], ["did it", "3", "working"]);
    host.apply("echo just words: {cmd.run: [stateful: true]}").expect_failure("Failed parsing script output");
}

#[test]
fn a_script_is_rendered_and_run_from_a_private_copy_even_where_tmp_is_noexec() {
    let host = TestHost::new();
    // The project may itself be under /tmp.
    host.sh("cp $(command -v zester-call) /usr/local/bin; mount -t tmpfs -o noexec tmp /tmp; useradd wes");
    host.write("/srv/salt/show.sh", "#!/bin/sh -e\necho $(id -un) $(stat -c %a $0) {{ word }} $# \"$2\"\n");
    let sls = "salt://show.sh one 'two words': {cmd.script: [runas: wes, template: jinja, context: {word: hi}]}";
    assert_eq!(only(&host.apply(sls))["changes"]["stdout"], "wes 500 hi 2 two words");
    host.write("/srv/salt/plain", "touch /srv/$1");
    host.apply("a: {cmd.script: [source: 'salt://plain', args: [later], bg: true]}").expect_changed();
    wait_until("the script has run and is gone", || host.exists("/srv/later") && host.sh("ls -A /tmp").is_empty());
    host.apply("salt://missing: cmd.script").expect_failure("Unable to cache script salt://missing");
}

#[test]
fn the_wait_forms_act_only_on_a_change() {
    let host = TestHost::new();
    host.write("/srv/salt/note.sh", "echo script >>/srv/log");
    let sls = "
/srv/watched: {file.managed: [contents: x]}
echo command >>/srv/log: {cmd.wait: [watch: [file: /srv/watched]]}
salt://note.sh: {cmd.wait_script: [watch: [file: /srv/watched]]}";
    assert!(host.preview(sls).states().iter().all(|state| state["result"].is_null()));
    host.apply(sls).expect_changed();
    host.apply(sls).expect_unchanged();
    assert_eq!(host.read("/srv/log"), "command\nscript\n");
}

#[test]
fn a_script_template_reads_the_further_arguments_of_its_state() {
    let host = TestHost::new();
    host.write("/srv/salt/greet.sh", "echo {{ visitor }} > /srv/greeted\n");
    host.apply("salt://greet.sh: {cmd.script: [template: jinja, visitor: ana]}").expect_changed();
    assert_eq!(host.read("/srv/greeted"), "ana\n");
}
