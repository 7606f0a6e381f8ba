//! Reactions, and what a minion's event cannot make of them.

use zester_testhost::wait_until;
use zester_value::{Value, dict};

use crate::harness::{KEYS, Master, Minion, drain, next_event};

/// Each tag reacts with the file of that name in the roots.
fn reacting(files: &[(&str, &str)], settings: &str) -> Master {
    let rules: String =
        files.iter().enumerate().map(|(at, (tag, _))| format!("  - '{tag}': salt://react/{at}.sls\n")).collect();
    let master = Master::start(&format!("reactor:\n{rules}{settings}"));
    files.iter().enumerate().for_each(|(at, (_, text))| _ = master.write(&format!("files/react/{at}.sls"), text));
    master
}

fn send(minion: &mut Minion, tag: &str, data: impl Into<Value>) -> Value {
    minion.ask("_minion_event", dict! { "tag" => tag, "data" => data.into() })
}

const ECHO: &str = "
echo:
  local.test.echo:
    - tgt: {{ data.id }}
    - arg:
      - {{ data.data }}
";

#[test]
fn the_masters_schedule_calls_runners_and_names_an_entry_that_cannot_run() {
    let tick = "tick: {function: event.send, args: [tick], kwargs: {data: {n: 1}}, seconds: 1}";
    let master = Master::start(&format!("schedule:\n  {tick}\n  odd: {{function: jobs.active, when: soon}}"));
    let mut events = master.events();
    assert_eq!([(); 2].map(|()| next_event(&mut events, "tick").get("n")), [Some(1.into()), Some(1.into())]);
    assert_eq!(next_event(&mut events, "salt/run/*/new").get("user").unwrap(), "schedule tick");
    assert!(master.log().contains("will not run: in `when`"));
}

#[test]
fn all_four_kinds_react_in_both_styles() {
    let kinds = "
last: {local.test.echo: [tgt: 'L@{{ data.id }}', tgt_type: compound, order: last, arg: [1], kwarg: {tag: '{{ tag }}'}]}
first: {cmd.user.present: [tgt: 'web*', args: [name: deploy]]}
relay: {runner.event.send: [tag: relayed, data: {said: {{ data.data | json }}}]}
ask: {caller.test.echo: [args: [here]]}
broken: {local.test.ping: []}
";
    let accept =
        "{% if data.act == 'pend' %}accept: {wheel.key.accept: [args: [match: {{ data.id | json }}]]}{% endif %}";
    let master = reacting(&[("app/*", kinds), ("salt/auth", accept)], "");
    let mut minion = master.minion("web1");
    let (mut inbox, mut events, mut more_events) = (master.subscribe(&mut minion), master.events(), master.events());
    send(&mut minion, "app/one", "two\nlines: {{ 7 * 7 }}");
    let [first, last] = [inbox.job(), inbox.job()];
    assert_eq!(
        (first.user.as_str(), first.calls[0].split()),
        ("Reactor", (vec!["user.present".into()], dict! { "name" => "deploy" }))
    );
    assert_eq!(last.calls[0].split(), (vec![1.into()], dict! { "tag" => "app/one" }));
    assert_eq!(next_event(&mut events, "relayed").get("said").unwrap(), "two\nlines: {{ 7 * 7 }}");
    while next_event(&mut more_events, "salt/run/*/ret").get("return").unwrap() != "here" {}
    assert!(master.log().contains("react/0.sls, line 6: the reaction 'broken': 'tgt' is missing"), "{}", master.log());

    let mut stranger = master.stranger("new1", &KEYS[1]);
    wait_until("the reactor has accepted it", || stranger.client.sign_in().is_ok());
}

#[test]
fn a_minions_text_adds_no_reaction_and_is_no_template() {
    let master = reacting(&[("app", ECHO)], "");
    let mut minion = master.minion("web1");
    let mut inbox = master.subscribe(&mut minion);
    for line_break in ["\n", "\r", "\u{2028}"] {
        send(
            &mut minion,
            "app",
            ["x", "own:", "  local.cmd.run:", "    - tgt: '*'", "    - arg: [reboot]"].join(line_break),
        );
        send(&mut minion, "app", ["x", "    - kwarg: {runas: root}"].join(line_break));
    }
    send(&mut minion, "app", "a {{ salt.cmd.run('id') }}");
    assert_eq!(inbox.job().calls[0].arguments, ["a {{ salt.cmd.run('id') }}"]);
    wait_until("each is reported", || master.log().matches("a reaction failed").count() == 6);
}

#[test]
fn a_burst_gets_every_reaction_in_order_and_a_hung_one_holds_none_up() {
    let hang = "{% do salt.test.sleep(30) %}";
    let master = reacting(&[("app", ECHO), ("hang", hang)], "");
    let mut minion = master.minion("web1");
    let mut inbox = master.subscribe(&mut minion);
    send(&mut minion, "hang", ());
    let events: Value = (0..150).map(|number| dict! { "tag" => "app", "data" => number }).collect();
    minion.ask("_minion_event", dict! { "events" => events });
    let echoed: Vec<_> = (0..150).map(|_| inbox.job().calls[0].arguments[0].as_i64().unwrap()).collect();
    assert_eq!(echoed, (0..150).collect::<Vec<_>>());
}

#[test]
fn a_reaction_that_feeds_itself_is_stopped_and_reported() {
    let twice = "a: {runner.event.send: [tag: again]}\nb: {runner.event.send: [tag: again]}";
    let master =
        reacting(&[("again", twice), ("salt/job/*/ret/*", "a: {local.test.ping: [tgt: web1]}"), ("own", ECHO)], "");
    let mut minion = master.minion("web1");
    let (mut inbox, mut events) = (master.subscribe(&mut minion), master.events());
    send(&mut minion, "again", ());
    assert_eq!(next_event(&mut events, "salt/reactor/loop").get("reactor").unwrap(), "again");
    wait_until("its runners have ended", || {
        let jobs = master.operator().jobs().unwrap();
        jobs.len() == 200 && jobs.iter().all(|record| !master.operator().returns(&record.job.jid).unwrap().is_empty())
    });

    master.publish("web1", "test.ping", vec![]);
    (0..=100).for_each(|_| minion.answer(&inbox.job().jid, true));
    assert_eq!(next_event(&mut events, "salt/reactor/loop").get("reactor").unwrap(), "salt/job/*/ret/*");

    send(&mut minion, "own", 1);
    (0..100).for_each(|_| _ = send(&mut minion, "own", dict! { "__pub_jid" => &inbox.job().jid }));
    assert_eq!(next_event(&mut events, "salt/reactor/loop").get("reactor").unwrap(), "own");
    assert_eq!(master.log().matches("feeds itself").count(), 3);
}

#[test]
fn rules_come_from_a_file_of_their_own_or_from_the_runner() {
    let mut master = Master::prepare("");
    let (map, folder) = (master.path("map.yaml").display().to_string(), master.path("react").display().to_string());
    master
        .write("react/echo.sls", ECHO)
        .write("master.d/reactor.conf", format!("reactor: {map}"))
        .write("map.yaml", "[]");
    master.restart();
    let reacts = |master: &Master| {
        let mut minion = master.minion("web1");
        let mut inbox = master.subscribe(&mut minion);
        send(&mut minion, "app", "heard");
        assert_eq!(inbox.job().calls[0].arguments, ["heard"]);
    };
    reacts(master.write("map.yaml", format!("- app: ['{folder}/*.sls']")));

    master.write("master.d/reactor.conf", "");
    master.restart();
    assert!(master.run("zester-run", &["reactor.add", "app", &format!("{folder}/echo.sls")]).says("Reactor added."));
    reacts(&master);
    assert!(master.run("zester-run", &["reactor.list"]).says("echo.sls"));
    assert!(master.run("zester-run", &["reactor.delete", "app"]).says("Reactor deleted."));
    master.write("master.d/reactor.conf", "reactor: {app: file}");
    master.run("zester-master", &[]).expect_failure("reactor.conf, line 1: the setting `reactor` must be a list");
}

#[test]
fn events_past_a_size_or_a_rate_and_a_full_queue_are_refused_and_counted() {
    let master =
        reacting(&[("slow", "{% do salt.test.sleep(0.3) %}")], "max_event_size: 100000\nreactor_worker_hwm: 2\n");
    let (mut minion, mut events) = (master.minion("web1"), master.events());
    let refusal = |answer: Value| answer.get("error").unwrap_or_default().to_string();
    assert!(refusal(send(&mut minion, "app", "x".repeat(100_000))).contains("`max_event_size`"));
    for tag in ["salt/netapi/hook/deploy", "salt/reactor/loop", "salt/state_result/20240131100000000001/db1/x"] {
        assert!(refusal(send(&mut minion, tag, ())).contains("not this minion's"), "{tag}");
    }
    assert!(drain(&mut events).is_empty());
    drop(events);

    let many = |tag: &str, count| dict! { "events" => vec![dict! { "tag" => tag }; count] };
    minion.ask("_minion_event", many("slow", 10));
    wait_until("the overflow is logged", || master.log().contains("`reactor_worker_hwm`"));
    wait_until("the rate is refused", || refusal(minion.ask("_minion_event", many("app", 1000))).contains("a second"));
    assert_eq!(send(&mut master.minion("web2"), "app", ()), Value::Bool(true));
}

#[test]
fn presence_is_announced() {
    let master = Master::start("presence_events: true\nloop_interval: 1\n");
    let mut events = master.events();
    let inbox = master.subscribe(&mut master.minion("web1"));
    assert_eq!(next_event(&mut events, "salt/presence/change").get("new").unwrap(), Value::from(vec!["web1"]));
    drop(inbox);
    assert_eq!(next_event(&mut events, "salt/presence/change").get("lost").unwrap(), Value::from(vec!["web1"]));
}
