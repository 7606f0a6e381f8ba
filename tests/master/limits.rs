//! What a peer can cost the master, above all before it has proven anything.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use zester_testhost::{Reply, programs, wait_until};
use zester_value::{Value, dict};
use zester_wire::Error;
use zester_wire::zmtp::BlockingStream;

use crate::harness::{KEYS, Master, PATIENCE, names, pack, unpack};

const MORE: u8 = 1;
const COMMAND: u8 = 4;

fn header(flags: u8, length: u64) -> Vec<u8> {
    [&[flags | 2][..], &length.to_be_bytes()].concat()
}

fn frame(flags: u8, body: &[u8]) -> Vec<u8> {
    [header(flags, body.len() as u64), body.into()].concat()
}

/// The greeting of ZMTP 3.0, which has no heartbeats.
fn greeting() -> Vec<u8> {
    [&b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x00NULL"[..], &[0; 48]].concat()
}

fn handshake(socket_type: &str) -> Vec<u8> {
    [greeting(), frame(COMMAND, &[&b"\x05READY\x0bSocket-Type\0\0\0\x03"[..], socket_type.as_bytes()].concat())]
        .concat()
}

fn connect(master: &Master, port: &str, bytes: &[u8]) -> TcpStream {
    let mut tcp = TcpStream::connect(master.address(port)).unwrap();
    tcp.set_read_timeout(Some(PATIENCE)).unwrap();
    tcp.set_write_timeout(Some(PATIENCE)).unwrap();
    // The master may hang up half-way.
    _ = tcp.write_all(bytes);
    tcp
}

fn is_closed(mut tcp: TcpStream) -> bool {
    tcp.read_to_end(&mut Vec::new()).map_or_else(|error| error.kind() == ErrorKind::ConnectionReset, |_| true)
}

#[test]
fn a_stranger_that_sends_too_much_is_cut_off() {
    let master = Master::start("handshake_timeout: 3600");
    let between_commands = [frame(MORE, b"x"), frame(COMMAND, &[&b"\x04JUNK"[..], &[0; 4000]].concat())].concat();
    for (port, socket_type) in [("ret_port", "REQ"), ("publish_port", "SUB")] {
        for flood in [
            header(0, 1 << 40),
            frame(0, &vec![0; 2 << 20]),
            frame(MORE, b"").repeat(300_000),
            between_commands.repeat(500),
        ] {
            assert!(is_closed(connect(&master, port, &[handshake(socket_type), flood].concat())));
        }
        assert!(is_closed(connect(&master, port, &[greeting(), header(COMMAND, 1 << 40)].concat())));
    }
    assert!(is_closed(connect(&master, "publish_port", &[handshake("SUB"), frame(0, b"\x01a").repeat(17)].concat())));
    master.assert_serves();
}

#[test]
fn a_stranger_that_says_too_little_is_cut_off() {
    let master = Master::start("handshake_timeout: 0.3");
    let silent = [
        connect(&master, "ret_port", b""),
        connect(&master, "ret_port", &greeting()),
        connect(&master, "ret_port", &[handshake("REQ"), header(0, 100)].concat()),
        connect(&master, "publish_port", b""),
        connect(&master, "publish_port", &handshake("SUB")),
    ];
    assert_eq!(silent.map(is_closed), [true; 5]);
}

#[test]
fn one_address_gets_a_limited_number_of_connections() {
    let master = Master::start("handshake_timeout: 3600");
    let held: Vec<_> =
        (0..256).map(|_| BlockingStream::connect(master.address("ret_port"), PATIENCE).unwrap()).collect();
    assert!(is_closed(connect(&master, "ret_port", b"")));
    drop(held);
    wait_until("there is room again", || master.minion("web1").client.sign_in().is_ok());
}

#[test]
fn a_known_minion_can_open_a_connection_with_a_large_return() {
    let master = Master::start("");
    let mut minion = master.minion("web1");
    let (session, jid) = (minion.client.sign_in().unwrap(), master.publish("*", "cmd.run", vec![]).jid);
    let fields = dict! { "jid" => &jid, "return" => "x".repeat(5 << 20) };
    assert!(!master.refuses(session.request(&minion.identity, "_return", &fields).unwrap().message));
    assert_eq!(master.operator().returns(&jid).unwrap()[0].value.to_string().len(), 5 << 20);
}

#[test]
fn returns_that_have_to_wait_for_room_are_all_stored() {
    let master = Master::start("");
    let minions: Vec<_> = (0..8).map(|number| master.minion(&format!("web{number}"))).collect();
    let jid = &master.publish("*", "cmd.run", vec![]).jid;
    std::thread::scope(|scope| {
        minions.into_iter().for_each(|mut minion| _ = scope.spawn(move || minion.answer(jid, "x".repeat(3 << 20))));
    });
    let returns = master.operator().returns(jid).unwrap();
    assert_eq!(returns.iter().map(|it| it.value.to_string().len()).collect::<Vec<_>>(), [3 << 20; 8]);
}

#[test]
fn malformed_messages_are_refused() {
    let master = Master::start("");
    assert!(master.refuses(vec![0x91; 10_000]) && master.refuses(&b"\xdd\xff\xff\xff\xff"[..]) && master.refuses(""));
    let sign_in = master.stranger("web1", &KEYS[0]).identity.sign_in().unwrap().message;
    for (field, value) in
        [("enc_algo", "none"), ("sig_algo", "PKCS1v15-MD5"), ("pub", "-----BEGIN PUBLIC KEY-----"), ("nonce", "1")]
    {
        let message = unpack(&sign_in);
        message.get("load").unwrap().as_dict().unwrap().insert(field, value);
        assert!(master.refuses(pack(message)), "{field}");
    }
    let old = unpack(&sign_in);
    old.insert("version", 2);
    assert!(master.refuses(pack(old)));
    assert!(!master.path("pki/minions_pre/web1").exists());
}

#[test]
fn damaged_requests_harm_nothing() {
    let master = Master::start("");
    let mut minion = master.minion("web1");
    let request = minion.client.sign_in().unwrap().request(&minion.identity, "_file_envs", &dict! {}).unwrap().message;
    let conversation = [handshake("REQ"), frame(MORE, b""), frame(0, &request)].concat();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let mut damaged = conversation.clone();
        let reach = random.usize(1..damaged.len());
        (0..3).for_each(|_| damaged[random.usize(..reach)] = random.u8(..));
        let tcp = connect(&master, "ret_port", &damaged);
        _ = tcp.shutdown(std::net::Shutdown::Write);
        assert!(is_closed(tcp));
    }
    master.assert_serves();
    assert!(!master.log().contains("panicked"));
}

#[test]
fn pending_keys_and_connected_minions_are_capped() {
    let master = Master::start("max_pending_keys: 1\nmax_minions: 1");
    let sign_in = |id| master.stranger(id, &KEYS[0]).client.sign_in();
    assert!(matches!(
        [sign_in("a"), sign_in("b"), sign_in("a")],
        [Err(Error::Pending), Err(Error::Full), Err(Error::Pending)]
    ));
    let first = master.subscribe(&mut master.minion("web1"));
    assert!(matches!(master.minion("web2").client.sign_in(), Err(Error::Full)));
    drop(first);
    wait_until("there is room again", || sign_in("web2").is_ok());
}

#[test]
fn a_stalled_subscriber_is_dropped_and_delays_nobody() {
    let master = Master::start("");
    let mut inbox = master.subscribe(&mut master.minion("web1"));
    let topic = master.minion("stalled").identity.options.id.topic();
    let _stalled =
        connect(&master, "publish_port", &[handshake("SUB"), frame(0, &[b"\x01", topic.as_bytes()].concat())].concat());
    let absent = || master.operator().presence().unwrap().absent;
    wait_until("it has subscribed", || absent().is_empty());
    for _ in 0..16 {
        master.publish("web1", "test.echo", vec![Value::bytes(vec![0xff; 4 << 20])]);
        assert_eq!(inbox.job().calls[0].function, "test.echo");
    }
    wait_until("it is dropped", || names(&absent()) == ["stalled"]);
}

#[test]
fn a_minion_with_a_stuck_pillar_delays_nobody() {
    let master = Master::start("");
    let (entered, release) = (master.path("entered"), master.path("release"));
    let wait =
        format!("touch {0}; while [ -e {0} -a ! -e {1} ]; do sleep 0.1; done", entered.display(), release.display());
    master
        .write("pillar/top.sls", "{base: {slow: [slow]}}")
        .write("pillar/slow.sls", format!("done: '{{{{ salt['cmd.shell']('{wait}') }}}}'"));
    let mut slow = master.minion("slow");
    let session = slow.client.sign_in().unwrap();
    let request = || session.request(&slow.identity, "_pillar", &dict! {}).unwrap().message;
    let ask = |_| connect(&master, "ret_port", &[handshake("REQ"), frame(MORE, b""), frame(0, &request())].concat());
    let _waiting: Vec<_> = (0..40).map(ask).collect();
    wait_until("its pillar is stuck", || entered.exists());
    assert_eq!(master.minion("web1").report_grains(dict! {}), Value::from(dict! {}));
    master.write("release", "");
}

#[test]
fn the_operators_socket_is_for_the_masters_user_alone() {
    let master = Master::start("");
    let mode = |path| master.path(path).metadata().unwrap().permissions().mode() & 0o777;
    let private = ["sock", "sock/zester-operator.sock", "var/lib/zester/master/cache.redb"];
    assert_eq!(private.map(mode), [0o700, 0o600, 0o600]);
    let open_up = |path| std::fs::set_permissions(master.path(path), PermissionsExt::from_mode(0o777)).unwrap();
    let as_nobody = || {
        // Through a descriptor, because the build folder may be closed to that user.
        let script =
            r#"exec setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/3 -c "$1" jobs.list_jobs 3<"$0""#;
        Reply::from(
            Command::new("sh")
                .args(["-c", script])
                .arg(programs().join("zester-run"))
                .arg(master.path(""))
                .output()
                .unwrap(),
        )
    };
    ["", "master"].into_iter().for_each(open_up);
    as_nobody().expect_failure("run this as root or as the master's user");
    ["sock", "sock/zester-operator.sock"].into_iter().for_each(open_up);
    as_nobody().expect_failure("permission denied: run this as root");
}
