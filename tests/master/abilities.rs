//! A safety argument goes to no minion that would ignore it.

use zester_value::{Dict, Value, dict};
use zester_wire::Targeting;
use zester_wire::operator::Publish;

use crate::harness::{Master, job, names};

#[test]
fn each_daemon_is_asked_and_one_that_is_silent_or_would_ignore_it_is_not_sent_the_job() {
    let master = Master::start("timeout: 3\ngather_job_timeout: 3\n");
    let says = [
        ("new", dict! { "zesterversion" => "0.2.0", "zester_features" => vec!["revert_unless_confirmed"] }),
        ("old", dict! { "zesterversion" => "0.1.0", "zester_features" => "" }),
        ("salt", dict! { "zesterversion" => "", "zester_features" => "" }),
    ];
    let mut minions = says.each_ref().map(|(id, _)| master.minion(id));
    let mut mute = master.minion("mute");
    let (mut inbox, _inboxes) =
        (master.subscribe(&mut mute), minions.each_mut().map(|minion| master.subscribe(minion)));
    // As after `zester-call` on a host whose daemon is Salt's.
    minions[2].report_grains(says[0].1.shallow_copy());
    let publish =
        |target: &str, argument: &str| master.operator().publish(job(target, "state.apply", vec![argument.into()]));
    let refusal = std::thread::scope(|scope| {
        let publishing = scope.spawn(|| publish("[nos]*", "revert_unless_confirmed=60"));
        let question = inbox.job().jid;
        minions.iter_mut().zip(&says).for_each(|(minion, (_, grains))| minion.answer(&question, grains.clone()));
        publishing.join().unwrap().unwrap_err().to_string()
    });
    assert!(
        refusal.contains("do not know revert_unless_confirmed, and would apply without it: old, salt."),
        "{refusal}"
    );
    assert!(publish("[nos]*", "revert_on_fail=True").unwrap_err().to_string().contains("without it: salt."));
    let by_function = job("salt", "service.stop", vec!["ssh".into(), "revert_unless_confirmed=60".into()]);
    assert!(master.operator().publish(by_function).unwrap_err().to_string().contains("without it: salt."));
    let ini = job("salt", "state.single", vec!["ini.options_present".into(), "strict=True".into()]);
    for sent in [publish("salt", "strict=False"), master.operator().publish(ini), publish("[no]*", "strict=True")] {
        assert_eq!(sent.unwrap().jid, inbox.job().jid);
    }

    minions[0].report_grains(dict! { "role" => "web" });
    [1, 2].into_iter().for_each(|at| _ = minions[at].report_grains(Dict::new()));
    mute.report_grains(dict! { "role" => "web" });
    let by_grain =
        Publish { target: Targeting::new("role:web", "grain"), ..job("", "state.apply", vec!["strict=True".into()]) };
    assert_eq!(names(&master.operator().publish(by_grain).unwrap().absent), ["mute"]);
    assert_eq!(
        [inbox.job(), inbox.job()].map(|job| job.target.expression),
        [["mute"], ["new"]].map(|ids| Value::from(ids.to_vec()))
    );
}
