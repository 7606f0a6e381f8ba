//! Who may ask for what.

use zester_testhost::wait_until;
use zester_value::{Dict, Value, argument, dict};
use zester_wire::operator::{Behalf, Client, Credentials, Operator, OperatorError, Publish, RunnerCall};
use zester_wire::{Call, Targeting};

use crate::harness::{Master, PASSWORD, drain, job};

fn is_denied<T>(outcome: Result<T, OperatorError>) -> bool {
    match outcome {
        Err(OperatorError::Denied(_)) => true,
        other => other.map(|_| false).unwrap(),
    }
}

/// The line is a compound target, `:`, and calls separated by `;`.
fn may(user: &mut Operator, line: &str) -> bool {
    let (target, calls) = line.split_once(": ").unwrap();
    let call = |text: &str| {
        let mut words = text.split_whitespace();
        Call::new(words.next().unwrap(), words.map(Value::from).collect())
    };
    !is_denied(user.publish(Publish::new(Targeting::new(target, "compound"), calls.split(';').map(call).collect())))
}

#[test]
fn each_call_needs_a_right_that_covers_its_whole_target_and_its_arguments() {
    let rights = "[test.ping, {'web*': ['pkg.*', user.present, 'service.*', 'test.*']}, \
        {'*': [{cmd.run: {args: ['uptime$'], kwargs: {runas: nobody}}}]}, '[', 7]";
    let master = Master::with_users(&[("ana", rights), ("bo", "[state.single]")], "");
    let _minions = ["web1", "web2", "db1"].map(|id| master.minion(id));
    let (mut ana, mut bo) = (master.as_user("ana"), master.as_user("bo"));
    for (line, is_allowed) in [
        ("*: test.ping", true),
        ("web1: pkg.version bash", true),
        ("db1: pkg.version bash", false),
        ("*: pkg.version bash", false),
        ("none*: pkg.version bash", false),
        ("web1: test.ping; pkg.version bash", true),
        ("web1: test.ping; cmd.run id", false),
        ("db1: cmd.run uptime runas=nobody", true),
        ("db1: cmd.run uptime", false),
        ("db1: cmd.run uptime runas=nobody runas=root", false),
        ("web1: user.present deploy", true),
        ("web1: state.single user.present name=deploy", true),
        ("web1: state.single user.absent name=deploy", false),
        ("web1: state.single fun=user.absent name=deploy", false),
        ("web1: state.single service.disabled name=sshd", false),
        ("web1: state.single test.nop name=x unless=reboot", false),
        ("web1: test.nop x onlyif=reboot", false),
        ("web1: test.nop __slot__:salt:cmd.run(reboot)", false),
        ("web1: saltutil.find_job 20240131100000000001", false),
    ] {
        assert_eq!(may(&mut ana, line), is_allowed, "{line}");
    }
    assert!(may(&mut bo, "db1: user.absent deploy unless=true") && !may(&mut bo, "db1: state.apply"));
    assert!(master.log().contains("the right [ of ana allows nothing"));
}

#[test]
fn a_job_records_who_asked_and_reaches_only_the_minions_that_were_checked() {
    let master = Master::with_users(&[("ana", "[{'web*': [cmd.run]}]")], "");
    let [mut web, _unheard_of] = ["web1", "db1"].map(|id| master.minion(id));
    web.report_grains(dict! { "role" => "front" });
    let (mut inbox, mut ana) = (master.subscribe(&mut web), master.as_user("ana"));
    let extra = dict! { "id" => "db1", "metadata" => "ticket 7" };
    let asked = Publish {
        target: Targeting::new("role:front", "grain"),
        user: "root".into(),
        extra,
        ..job("", "cmd.run", vec![])
    };
    let own = ana.publish(asked).unwrap().jid;
    let sent = inbox.job();
    assert_eq!((sent.user.as_str(), sent.target.expression), ("ana", vec!["web1"].into()));
    assert_eq!((sent.extra.get("id"), sent.extra.get("metadata")), (None, Some("ticket 7".into())));

    let others = master.publish("web1", "test.ping", vec![]).jid;
    let probe = |jid| job("web1", "saltutil.find_job", vec![Value::from(jid)]);
    assert!(!is_denied(ana.publish(probe(&own))) && !is_denied(master.as_user("ana").follow(&own)));
    assert!(is_denied(ana.publish(probe(&others))) && is_denied(ana.follow(&others)));
    assert!(is_denied(ana.publish(Publish { continues: Some(others.clone()), ..job("web1", "cmd.run", vec![]) })));
    let run = RunnerCall::new(Client::Runner, "test.arg", Vec::new(), &Dict::new());
    assert!(is_denied(ana.returns(&others)) && is_denied(ana.keys()) && is_denied(ana.fire("salt/key", Dict::new())));
    assert!(is_denied(ana.begin_run(run)) && is_denied(ana.act_for(Behalf { user: "root".into(), job: None })));
}

#[test]
fn runners_and_others_events_need_rights_of_their_own() {
    let users = [("ana", "['.*']"), ("bo", "['@jobs', {'@runner': [{test.arg: {args: [a]}}]}, {'@key': [list_all]}]")];
    let master = Master::with_users(&users, "");
    let mut minion = master.minion("web1");
    let (mut ana, mut bo) = (master.as_user("ana"), master.as_user("bo"));
    let runs = |user: &mut Operator, client, function, word: &str| {
        let (args, kwargs) = argument::split(word.split_whitespace().map(Value::from).collect());
        !is_denied(user.run(RunnerCall::new(client, function, args, &kwargs)))
    };
    assert!(!runs(&mut ana, Client::Runner, "test.arg", "a") && !runs(&mut ana, Client::Wheel, "key.list_all", ""));
    assert!(runs(&mut bo, Client::Runner, "test.arg", "a") && !runs(&mut bo, Client::Runner, "test.arg", "b"));
    assert!(
        runs(&mut bo, Client::Runner, "jobs.list_jobs", "") && !runs(&mut bo, Client::Runner, "salt.cmd", "test.ping")
    );
    assert!(runs(&mut bo, Client::Wheel, "key.list_all", "") && !runs(&mut bo, Client::Wheel, "key.accept", "*"));

    [&mut ana, &mut bo].into_iter().for_each(|user| user.watch_events().unwrap());
    let (own, others) = (
        master.as_user("ana").publish(job("*", "test.ping", vec![])).unwrap().jid,
        master.publish("*", "pillar.items", vec![]).jid,
    );
    [&others, &own].into_iter().for_each(|jid| minion.answer(jid, "secret"));
    minion.ask("_minion_event", dict! { "tag" => "last" });
    let heard = |user: &mut Operator| {
        let events = std::iter::from_fn(|| match user.next_notice(crate::harness::PATIENCE).unwrap() {
            Some(zester_wire::operator::Notice::Event(event)) => Some(event.tag),
            _ => Some(String::new()),
        });
        events.take_while(|tag| tag != "last").filter(|tag| tag.starts_with("salt/job")).collect::<Vec<_>>()
    };
    assert_eq!(heard(&mut ana), [format!("salt/job/{own}/new"), format!("salt/job/{own}/ret/web1")]);
    assert_eq!(heard(&mut bo).len(), 4);
}

#[test]
fn the_blacklist_holds_for_root_and_for_either_form_of_a_state() {
    let master = Master::start("publisher_acl_blacklist: {users: ['sudo_.*'], modules: ['cmd.*', user.absent]}\n");
    let (_minion, mut root) = (master.minion("web1"), master.operator());
    let as_user = |user: &str, function, args| Publish { user: user.into(), ..job("*", function, args) };
    assert!(!is_denied(root.publish(as_user("root", "test.ping", vec![]))));
    assert!(is_denied(root.publish(as_user("sudo_ana", "test.ping", vec![]))));
    assert!(is_denied(root.publish(as_user("root", "cmd.run", vec![]))));
    assert!(is_denied(root.publish(as_user("root", "state.single", vec!["user.absent".into()]))));

    let master = Master::start("sudo_acl: true\npublisher_acl: {'an.*': [test.ping]}\n");
    let (_minion, mut root) = (master.minion("web1"), master.operator());
    let allowed = [("sudo_ana", "test.ping"), ("sudo_ana", "cmd.run"), ("sudo_bo", "test.ping"), ("root", "cmd.run")];
    assert_eq!(
        allowed.map(|(user, function)| !is_denied(root.publish(as_user(user, function, vec![])))),
        [true, false, false, true]
    );
}

#[test]
fn a_token_outlives_a_restart_and_not_its_end_its_time_or_its_rights() {
    let mut master = Master::with_users(&[("ana", "[test.ping]")], "");
    let [kept, ended] = [(); 2].map(|()| master.log_in("ana", PASSWORD).unwrap().1.token.unwrap());
    master.restart();
    let with = |master: &Master, token: &str| {
        let mut operator = master.operator();
        operator.sign_on(Credentials::Token(token.into())).map(|_| operator)
    };
    let (mut open, mut watching) = (with(&master, &ended).unwrap(), with(&master, &ended).unwrap());
    watching.watch_events().unwrap();
    assert!(master.operator().end_token(&ended).unwrap());
    assert!(is_denied(with(&master, &ended)) && is_denied(open.publish(job("*", "test.ping", vec![]))));
    assert!(matches!(watching.next_notice(crate::harness::PATIENCE), Err(OperatorError::Lost(_))));
    assert!(!is_denied(with(&master, &kept).unwrap().publish(job("*", "test.ping", vec![]))));
    let database = std::fs::read(master.path("var/lib/zester/master/cache.redb")).unwrap();
    assert!(!String::from_utf8_lossy(&database).contains(&kept) && !master.log().contains(PASSWORD));

    master.write("master.d/zz.conf", "token_expire: 1\nexternal_auth: {file: {ana: [test.echo]}}");
    master.restart();
    let brief = master.log_in("ana", PASSWORD).unwrap().1.token.unwrap();
    wait_until("the token has expired", || is_denied(with(&master, &brief)));
    master.write("master.d/users.conf", "");
    master.restart();
    assert!(is_denied(with(&master, &kept).unwrap().publish(job("*", "test.ping", vec![]))));
}

#[test]
fn a_token_and_a_roll_out_that_the_first_release_with_them_stored_are_read() {
    let mut master = Master::prepare("keep_jobs_seconds: 0\nexternal_auth: {auto: {ana: [test.ping]}}");
    let fixture = zester_testhost::project().join("tests/master/shelves-1");
    let database = std::process::Command::new("zcat").arg(fixture.join("cache.redb.gz")).output().unwrap().stdout;
    master.write("var/lib/zester/master/cache.redb", database);
    master.restart();
    let token = std::fs::read_to_string(fixture.join("token")).unwrap();
    assert_eq!(master.operator().sign_on(Credentials::Token(token.trim().into())).unwrap().name, "ana");
    let [rollout] = &master.operator().rollouts().unwrap()[..] else { panic!("there is not one") };
    assert!(rollout.verdict().ends_with("health failed on web1 (at 'well'). Every host is as it was."));
    assert_eq!(
        (rollout.plan.soak.as_secs(), rollout.checks.len(), rollout.call.arguments.clone()),
        (1, 1, vec!["site".into()])
    );
}

#[test]
fn failed_logins_are_limited_for_each_name() {
    let master = Master::with_users(&[("ana", "[test.ping]"), ("bo", "[test.ping]"), ("cy", "[]")], "");
    let mut events = master.events();
    assert!(is_denied(master.log_in("cy", PASSWORD)) && is_denied(master.log_in("nobody", PASSWORD)));
    assert!(is_denied(master.log_in("ana", "")));
    wait_until("it is refused unchecked", || matches!(master.log_in("ana", "wrong"), Err(OperatorError::Busy(_))));
    assert!(master.log_in("bo", PASSWORD).is_ok());
    assert!(drain(&mut events).is_empty() && master.log().contains("the user has no rights"));
}

#[test]
fn passwords_may_be_hashed_as_apache_does() {
    let mut master = Master::prepare("");
    let (path, hash) = (master.path("users").display().to_string(), |script: &str| {
        let output = std::process::Command::new("sh").args(["-c", script]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    });
    for (options, line) in [
        ("^hashtype: sha256, ^field_separator: ';'", hash("printf 'ana;'; printf sesame | sha256sum | cut -c-64")),
        ("^filetype: htpasswd", hash("printf ana:; openssl passwd -6 sesame")),
        ("^filetype: htpasswd", hash("printf ana:; openssl passwd -apr1 sesame")),
        ("^filetype: htpasswd", hash("printf 'ana:{SHA}'; printf sesame | openssl sha1 -binary | base64")),
        ("^filetype: htdigest, ^realm: ops", hash("printf ana:ops:; printf ana:ops:sesame | md5sum | cut -c-32")),
    ] {
        master.write(
            "master.d/users.conf",
            format!("external_auth: {{file: {{^filename: {path}, {options}, ana: [test.ping]}}}}"),
        );
        master.write("users", format!("\u{feff}{line}"));
        master.restart();
        assert!(master.log_in("ana", "sesame").is_ok(), "{line}: {}", master.log());
        assert!(is_denied(master.log_in("ana", line.trim().rsplit([':', ';']).next().unwrap())), "{line}");
    }
}
