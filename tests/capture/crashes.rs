//! The tracer and the job are killed at seeded points.

use std::process::{Child, Stdio};

use zester_testhost::{Reply, TestHost, wait_until};

use crate::scenes::{force, host_with_installer, traced};

const LOG: &str = "/var/lib/zester/journal/*/log";
const TRACER: &str = "$(awk '/TracerPid/ { print $2 }' /proc/$(cat /run/command)/status)";

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ZESTER_TEST_SEEDS").map_or(4, |count| count.parse().unwrap())
}

/// Starts the installer, which then waits for `/run/go`, and runs `kill` once the log has grown by a random amount.
fn interrupt(host: &TestHost, seed: u64, kill: &str) -> Child {
    let lines = 5 + fastrand::Rng::with_seed(seed).u32(..160);
    let command = "echo $$ >/run/command; echo $PPID >/run/job; bash /srv/salt/install.sh; : >/run/done; read </run/go";
    host.write("/srv/salt/case.sls", traced(command))
        .sh("rm -rf /var/lib/zester /run/{go,command,job,done}; mkfifo /run/go");
    let mut job = host.command("zester-call");
    let job = job.args(["--local", "--out=json", "state.apply", "case"]).stdout(Stdio::piped()).spawn().unwrap();
    host.sh(&format!(
        "until [[ -s /run/job ]]; do sleep 0.01; done; tracer={TRACER}
        until [[ -e /run/done ]] || {{ mapfile lines <{LOG}; ((${{#lines[@]}} >= {lines})); }}; do :; done; {kill}"
    ));
    job
}

#[test]
fn a_command_whose_tracer_is_killed_finishes_and_has_a_gap() {
    let finished = host_with_installer();
    finished.sh("bash /srv/salt/install.sh");
    for seed in seeds() {
        let host = host_with_installer();
        let job = interrupt(&host, seed, "kill -KILL $tracer");
        host.sh("echo >/run/go");
        let applied = Reply::from(job.wait_with_output().unwrap()).expect_changed();
        assert!(applied.says("the tracer was killed"), "seed {seed}: {applied}");
        host.assert_is(&finished.snapshot());
        assert_eq!(host.revert().state("job")["not_revertible"], true, "seed {seed}");
        host.assert_is(&finished.snapshot());
    }
}

#[test]
fn a_job_that_is_killed_with_its_command_is_undone() {
    let host = host_with_installer();
    let before = host.snapshot();
    for seed in seeds() {
        let mut job = interrupt(&host, seed, "kill -KILL -- $(cat /run/job) -$(cat /run/command) $tracer");
        job.wait().unwrap();
        wait_until("the command has gone", || host.try_sh("kill -0 -- -$(cat /run/command)").status != 0);
        assert!(host.revert().expect_success().says("once its run was killed"), "seed {seed}");
        host.assert_is(&before);
    }
}

#[test]
fn a_command_that_outlives_its_job_is_waited_for_and_has_a_gap() {
    let host = host_with_installer();
    interrupt(&host, 0, "kill -KILL $(cat /run/job)").wait().unwrap();
    wait_until("the tracer has let go", || host.sh(&format!("echo {TRACER}")) == "0");
    host.revert().expect_failure("the command is still running");
    host.sh("echo >/run/go");
    wait_until("the command has gone", || host.try_sh("kill -0 $(cat /run/command)").status != 0);
    assert!(host.revert().says("it went on after its run was killed") && host.exists("/opt/vendor"));
    force(&host).expect_changed();
    assert!(!host.exists("/opt/vendor") && host.read("/srv/app/app.conf") == "port = 80\n");
}

/// A loss of power takes the lines that were not synced, while the removals that followed them may be on the disk.
#[test]
fn files_that_were_saved_ahead_come_back_after_a_loss_of_power() {
    let host = host_with_installer();
    let before = host.snapshot();
    host.apply(&traced("find /srv/app/many -type f -delete")).expect_changed();
    let saved_singly: usize = host.sh(&format!(r#"grep -c '"saved"' {LOG}"#)).parse().unwrap();
    assert!(saved_singly < 8, "{saved_singly} syncs for 60 files");
    host.sh(&format!(
        r#"last=$(grep -n '"ahead"' {LOG} | tail -n 1 | cut -d: -f1); sed -i "$((last + 1)),\$d" {LOG}
        echo another >/run/boot; mount --bind /run/boot /proc/sys/kernel/random/boot_id"#
    ));
    host.revert().expect_changed();
    host.assert_is(&before);
}
