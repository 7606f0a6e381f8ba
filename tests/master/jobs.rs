//! Publishing, returns, presence and the job cache.

use zester_testhost::wait_until;
use zester_value::{Value, argument, dict};
use zester_wire::operator::{Notice, Publish};
use zester_wire::{Jid, Targeting};

use crate::harness::{Master, PATIENCE, drain, job, names, sealed};

fn state_run(result: impl Into<Value>, changed: bool) -> Value {
    let changes = if changed {
        dict! { "uid" => 1500 }
    } else {
        dict! {}
    };
    dict! { "user_|-a_|-a_|-present" => dict! { "result" => result.into(), "changes" => changes } }.into()
}

#[test]
fn a_job_reaches_the_minion_and_names_those_that_are_away() {
    let master = Master::start("");
    let [mut minion, _away, _other] = ["web1", "web2", "db1"].map(|id| master.minion(id));
    let (mut inbox, mut operator) = (master.subscribe(&mut minion), master.operator());
    let published = operator.publish(job("web*", "test.echo", vec!["é".into()])).unwrap();
    assert_eq!((names(&published.minions), names(&published.absent)), (vec!["web1", "web2"], vec!["web2"]));
    let received = inbox.job();
    assert_eq!(received.calls[0].arguments, ["é"]);
    minion.answer(&received.jid, "é");
    assert!(matches!(operator.next_notice(PATIENCE), Ok(Some(Notice::Return(answer))) if answer.value == "é"));
    drop(inbox);
    wait_until("it is absent", || operator.presence().unwrap().connected.is_empty());
}

#[test]
fn a_killed_master_keeps_returns_sessions_and_grains() {
    let mut master = Master::start("");
    let mut minion = master.minion("web1");
    let session = minion.client.sign_in().unwrap();
    minion.report_grains(dict! { "role" => "web" });
    let jid = master.publish("*", "cmd.run", vec![]).jid;
    minion.answer(&jid, "first");
    minion.answer(&jid, "second");
    master.restart();
    let mut operator = master.operator();
    operator.follow(&jid).unwrap();
    assert!(matches!(operator.next_notice(PATIENCE), Ok(Some(Notice::Return(answer))) if answer.value == "first"));
    assert_eq!(names(&operator.preview(&Targeting::new("role:web", "grain")).unwrap()), ["web1"]);
    assert!(!master.refuses(sealed(&session, "web1", dict! {})));
}

#[test]
fn a_job_that_is_too_large_is_refused_with_its_limit() {
    let master = Master::start("");
    let _minion = master.minion("web1");
    let refused = master.operator().publish(job("*", "test.echo", vec!["x".repeat(33 << 20).into()])).unwrap_err();
    assert!(refused.to_string().contains("the limit is 33554432"), "{refused}");
    assert!(master.operator().jobs().unwrap().is_empty());
}

#[test]
fn what_a_salt_minion_adds_to_its_returns_and_events_is_honoured() {
    let master = Master::start("");
    let (mut minion, mut events) = (master.minion("web1"), master.events());
    let own =
        |jid| dict! { "jid" => jid, "fun" => "test.ping", "return" => true, "metadata" => dict! { "by" => "cron" } };
    minion.ask("_return", own("nocache"));
    assert!(master.operator().jobs().unwrap().is_empty());
    minion.ask("_return", own("req"));
    assert_eq!(master.operator().jobs().unwrap()[0].job.extra.get("metadata"), own("req").get("metadata"));
    let grains = dict! { "role" => "web" };
    minion.ask("_minion_event", dict! { "tag" => "salt/job/1/start/web1", "data" => 1, "grains" => grains.clone() });
    let events = drain(&mut events);
    assert_eq!(events.iter().filter(|event| event.tag.ends_with("/ret/web1")).count(), 2);
    let start = events.iter().find(|event| event.tag == "salt/job/1/start/web1").unwrap();
    assert_eq!(start.data.get("grains"), Some(grains.into()));
}

#[test]
fn old_jobs_are_pruned() {
    let mut master = Master::start("");
    let [old, recent]: [Jid; 2] = ["20200131100000000001".parse().unwrap(), Jid::now()];
    let mut minion = master.minion("web1");
    for jid in [&old, &recent, &"99990131100000000001".parse().unwrap()] {
        minion.answer(jid, true);
    }
    master.restart();
    let kept = || master.operator().jobs().unwrap().into_iter().map(|record| record.job.jid).collect::<Vec<_>>();
    wait_until("only the recent job is left", || kept() == [recent.clone()]);
}

#[test]
fn targets_use_cached_grains_pillar_and_nodegroups() {
    let master = Master::start("nodegroups: {front: 'G@role:web and not L@web2'}");
    master.write("pillar/top.sls", "{base: {'db*': [db]}}").write("pillar/db.sls", "tier: gold");
    let mut inbox = master.subscribe(&mut master.minion("unseen"));
    for (id, role) in [("web1", "web"), ("web2", "web"), ("db1", "db")] {
        master.minion(id).report_grains(dict! { "role" => role });
    }
    let preview =
        |expression, kind| names(&master.operator().preview(&Targeting::new(expression, kind)).unwrap()).join(" ");
    assert_eq!(preview("role:web", "grain"), "web1 web2");
    assert_eq!(preview("tier:g*", "pillar"), "db1");
    assert_eq!(preview("not G@role:web", "compound"), "db1");
    let publish = Publish { target: Targeting::new("front", "nodegroup"), ..job("", "test.ping", vec![]) };
    assert_eq!(names(&master.operator().publish(publish).unwrap().minions), ["unseen", "web1"]);
    let target = inbox.job().target;
    assert_eq!((target.expression, &*target.kind), ("( G@role:web and not L@web2 )".into(), "compound"));
}

#[test]
fn the_job_to_revert_is_the_latest_that_may_have_changed_the_target() {
    let master = Master::start("");
    let [mut web1, mut web2] = ["web1", "web2"].map(|id| master.minion(id));
    let _connected = [master.subscribe(&mut web1), master.subscribe(&mut web2)];
    let latest =
        |glob| master.operator().latest_change(&Targeting::new(glob, "glob")).unwrap().map(|record| record.job.jid);
    let mut run = |function, arguments: &[&str], results: [Value; 2]| {
        let jid = master.publish("*", function, arguments.iter().map(|word| (*word).into()).collect()).jid;
        [&mut web1, &mut web2].into_iter().zip(results).for_each(|(minion, result)| minion.answer(&jid, result));
        Some(jid)
    };
    assert_eq!(latest("*"), None);
    let good = run("state.apply", &[], [state_run(true, true), state_run(true, true)]);
    let failed = run("state.single", &[], [state_run(false, false), state_run(true, false)]);
    run("state.apply", &[], [state_run(true, false), state_run((), true)]);
    run("state.apply", &["test=True"], [state_run(false, false), state_run((), true)]);
    run("state.revert", &[], [state_run(true, true), state_run(true, true)]);
    assert_eq!(["*", "web1", "web2"].map(latest), [failed.clone(), failed, good]);
    let not_compiled = run("state.apply", &[], [state_run(true, false), vec!["Rendering SLS failed"].into()]);
    assert_eq!(latest("web2"), not_compiled);
    let unanswered = master.publish("web2", "state.apply", vec![]).jid;
    assert_eq!(latest("*"), Some(unanswered));
}

#[test]
fn batches_make_one_job() {
    let master = Master::start("");
    let [first, second] = ["web1", "web2"].map(|id| Targeting::list([&master.minion(id).identity.options.id]));
    let mut operator = master.operator();
    let jid = operator.publish(Publish { target: first, ..job("", "state.apply", vec![]) }).unwrap().jid;
    operator
        .publish(Publish { target: second, continues: Some(jid.clone()), ..job("", "state.apply", vec![]) })
        .unwrap();
    assert_eq!(names(&operator.job(&jid).unwrap().unwrap().minions), ["web1", "web2"]);
    assert_eq!(operator.jobs().unwrap().len(), 1);
}

#[test]
fn secrets_in_arguments_reach_the_minion_and_nothing_else() {
    let master = Master::start("");
    let mut minion = master.minion("web1");
    let (mut inbox, mut events) = (master.subscribe(&mut minion), master.events());
    let pillar = dict! { "db" => "hunter22-pillar" };
    for keywords in [
        dict! { "password" => "$6$hunter22$abcdefghijklmnop" },
        dict! { "pillar" => pillar.clone() },
        dict! { "contents" => "hunter22-contents", "sensitive" => true },
    ] {
        let arguments = argument::join(vec!["user.present".into()], &keywords);
        let jid = master.publish("*", "state.single", arguments.clone()).jid;
        assert_eq!(inbox.job().calls[0].arguments, arguments);
        minion.ask("_pillar", dict! { "pillar_override" => pillar.clone() });
        let echo = dict! { "comment" => format!("was given {keywords:?}") };
        minion.ask("_minion_event", dict! { "tag" => format!("salt/job/{jid}/prog/web1/0"), "data" => echo.clone() });
        for jid in [jid.as_str(), "req"] {
            minion.ask("_return", dict! { "jid" => jid, "fun" => "state.single", "fun_args" => arguments.clone(), "return" => echo.clone() });
        }
    }
    let events = format!("{:?}", drain(&mut events));
    let database = std::fs::read(master.path("var/lib/zester/master/cache.redb")).unwrap();
    let database = String::from_utf8_lossy(&database).into_owned();
    assert!(events.contains("<redacted>") && database.contains("<redacted>"));
    assert_eq!([events, database, master.log()].map(|text| text.contains("hunter22")), [false; 3]);
}
