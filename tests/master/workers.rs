//! The master's child processes.

use zester_testhost::wait_until;
use zester_value::dict;

use crate::harness::Master;

#[test]
fn a_pillar_that_hangs_or_dies_fails_by_name_and_delays_no_other() {
    let mut master = Master::prepare("");
    let started = master.path("started");
    let pillar = format!(
        "{{% if grains.fate == 'hang' %}}{{% do salt.cmd.run('echo $$ >>{}; exec sleep 600', python_shell=true) %}}{{% endif %}}\n\
         {{% if grains.fate == 'die' %}}{{% do salt.cmd.run('kill -KILL $PPID', python_shell=true) %}}{{% endif %}}\nkey: value",
        started.display()
    );
    master.write("pillar/top.sls", "{base: {'*': [all]}}").write("pillar/all.sls", pillar);
    master.write("master.d/time.conf", "render_timeout: 8");
    master.restart();
    let pillar = |id: &str, fate| master.minion(id).report_grains(dict! { "fate" => fate }).to_string();
    let pids = || std::fs::read_to_string(&started).unwrap_or_default();
    std::thread::scope(|scope| {
        let hung: Vec<_> = (0..6).map(|number| scope.spawn(move || pillar(&format!("slow{number}"), "hang"))).collect();
        wait_until("more hang than there are cores", || pids().lines().count() == 6);
        assert_eq!(pillar("web1", "live"), "{'key': 'value'}");
        assert!(pillar("web1", "die").contains("its process ended early"));
        assert!(hung.into_iter().all(|thread| thread.join().unwrap().contains("it took more than 8 s")));
    });
    let is_gone = |pid: &str| std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty();
    wait_until("their commands have ended", || pids().lines().all(is_gone));
    assert_eq!(pillar("web1", "live"), "{'key': 'value'}");
}
