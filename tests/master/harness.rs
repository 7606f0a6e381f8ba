use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tempfile::TempDir;
use tokio::runtime::Runtime;
use zester_testhost::{Reply, programs, wait_until};
use zester_value::{Dict, Value, dict, json, msgpack};
use zester_wire::client::{
    BlockingClient, Client, Endpoint, Identity, IdentityOptions, JobReader, Session, Subscriber,
};
use zester_wire::crypto::PrivateKey;
use zester_wire::operator::{Credentials, Event, Login, Notice, Operator, OperatorError, Password, Publish, Published};
use zester_wire::zmtp::{BlockingStream, Bytes};
use zester_wire::{Call, Jid, Job, Targeting};

pub const PATIENCE: Duration = Duration::from_secs(180);
pub const PASSWORD: &str = "pässword one";
/// Making a key is slow, so all tests share these. The last is the master's.
pub static KEYS: LazyLock<[PrivateKey; 3]> = LazyLock::new(|| [(); 3].map(|()| PrivateKey::generate(2048).unwrap()));
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Everything it reads and writes is below one temporary folder.
pub struct Master {
    root: TempDir,
    process: Option<Child>,
    ready: Value,
}

impl Master {
    pub fn start(settings: &str) -> Self {
        let mut master = Self::prepare(settings);
        master.restart();
        master
    }

    pub fn prepare(settings: &str) -> Self {
        let master = Self { root: tempfile::tempdir().unwrap(), process: None, ready: Value::None };
        let root = master.root.path().display();
        let basics = format!(
            "root_dir: {root}\npki_dir: /pki\nsock_dir: /sock\ninterface: 127.0.0.1\nret_port: 0\npublish_port: 0\n\
             file_roots: {{base: [{root}/files]}}\npillar_roots: {{base: [{root}/pillar]}}\n"
        );
        master.write("master", basics + settings).write("pki/master.pem", &*KEYS[2].to_pem().unwrap());
        master
    }

    /// Kills it if it runs. It comes back on other ports.
    pub fn restart(&mut self) {
        self.kill();
        let log = File::create(self.path("log")).unwrap();
        let process = self.command("zester-master").args(["-l", "debug", "--log-json"]).stderr(log).spawn();
        self.process = Some(process.unwrap());
        wait_until("the master is ready", || {
            let log = self.log();
            assert!(self.process.as_mut().unwrap().try_wait().unwrap().is_none(), "{log}");
            let ready = log.lines().find(|line| line.contains("the master is ready"));
            self.ready = ready.and_then(|line| json::load(line).ok()?.get("fields")).unwrap_or_default();
            self.ready.is_true()
        });
    }

    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            _ = process.kill();
            _ = process.wait();
        }
    }

    /// `ret_port`, `publish_port` or `metrics_port`.
    pub fn address(&self, port: &str) -> (&'static str, u16) {
        ("127.0.0.1", self.ready.get(port).unwrap().to_string().parse().unwrap())
    }

    pub fn endpoint(&self) -> Endpoint {
        let (host, port) = self.address("ret_port");
        Endpoint { connect_timeout: PATIENCE, request_timeout: PATIENCE, ..Endpoint::new(host, port) }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
        self
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(programs().join(program));
        command.arg("-c").arg(self.root.path()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, program: &str, args: &[&str]) -> Reply {
        self.command(program).args(args).output().unwrap().into()
    }

    pub fn operator(&self) -> Operator {
        Operator::connect(&self.path("sock")).unwrap()
    }

    /// With `settings`, and with users who have these `rights` and the password [`PASSWORD`].
    pub fn with_users(rights: &[(&str, &str)], settings: &str) -> Self {
        let mut master = Self::prepare("");
        let lines: String = rights.iter().map(|(user, rights)| format!("    {user}: {rights}\n")).collect();
        let users = master.path("users").display().to_string();
        master.write(
            "master.d/users.conf",
            format!("external_auth:\n  file:\n    ^filename: {users}\n{lines}{settings}"),
        );
        master.write("users", rights.iter().map(|(user, _)| format!("{user}:{PASSWORD}\r\n")).collect::<String>());
        master.restart();
        master
    }

    pub fn log_in(&self, user: &str, password: &str) -> Result<(Operator, Login), OperatorError> {
        let (eauth, username, password) = ("file".into(), user.into(), password.into());
        let password = Password { eauth, username, password, wants_token: true, ..Password::default() };
        let mut operator = self.operator();
        operator.sign_on(Credentials::Password(password)).map(|login| (operator, login))
    }

    pub fn as_user(&self, user: &str) -> Operator {
        self.log_in(user, PASSWORD).unwrap().0
    }

    pub fn events(&self) -> Operator {
        let mut operator = self.operator();
        operator.watch_events().unwrap();
        operator
    }

    pub fn publish(&self, glob: &str, function: &str, arguments: Vec<Value>) -> Published {
        self.operator().publish(job(glob, function, arguments)).unwrap()
    }

    /// One that the master has not heard of.
    pub fn stranger(&self, id: &str, key: &PrivateKey) -> Minion {
        let pki = self.path(&format!("minions/{id}"));
        fs::create_dir_all(&pki).unwrap();
        let identity = Arc::new(Identity::with_key(IdentityOptions::new(id.parse().unwrap(), pki), key.clone()));
        Minion { client: BlockingClient::new(self.endpoint(), identity.clone(), None), identity }
    }

    pub fn minion(&self, id: &str) -> Minion {
        self.minion_with_key(id, &KEYS[0])
    }

    pub fn minion_with_key(&self, id: &str, key: &PrivateKey) -> Minion {
        self.write(&format!("pki/minions/{id}"), key.public().unwrap().to_pem().unwrap());
        self.stranger(id, key)
    }

    /// Returns once the master counts the minion as connected.
    pub fn subscribe(&self, minion: &mut Minion) -> Inbox {
        let (session, identity) = (minion.client.sign_in().unwrap(), minion.identity.clone());
        let subscriber = RUNTIME.block_on(Client::new(self.endpoint(), identity.clone()).subscribe(&session)).unwrap();
        wait_until("the minion is present", || {
            self.operator().presence().unwrap().connected.contains(&identity.options.id)
        });
        Inbox { subscriber, reader: JobReader::default(), session, identity }
    }

    /// Sends any bytes as a request.
    pub fn send(&self, message: impl Into<Bytes>) -> Bytes {
        BlockingStream::connect(self.address("ret_port"), PATIENCE)
            .unwrap()
            .round_trip(message.into(), PATIENCE)
            .unwrap()
    }

    pub fn refuses(&self, message: impl Into<Bytes>) -> bool {
        msgpack::unpack(&self.send(message)).unwrap() == "bad load"
    }

    #[track_caller]
    pub fn assert_serves(&self) {
        assert_eq!(self.minion("witness").ask("_file_envs", dict! {}), Value::from(vec!["base"]));
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Minion {
    pub identity: Arc<Identity>,
    pub client: BlockingClient,
}

impl Minion {
    #[track_caller]
    pub fn ask(&mut self, command: &str, fields: Dict) -> Value {
        self.client.request(command, &fields).unwrap()
    }

    pub fn answer(&mut self, jid: &Jid, value: impl Into<Value>) {
        self.ask("_return", dict! { "jid" => jid, "fun" => "test.ping", "return" => value.into(), "retcode" => 0 });
    }

    pub fn report_grains(&mut self, grains: Dict) -> Value {
        self.ask("_pillar", dict! { "grains" => grains })
    }
}

pub struct Inbox {
    subscriber: Subscriber,
    reader: JobReader,
    pub session: Session,
    identity: Arc<Identity>,
}

impl Inbox {
    pub fn publish(&mut self) -> Bytes {
        RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, self.subscriber.next()).await }).unwrap().unwrap()
    }

    pub fn open(&mut self, publish: &[u8]) -> zester_wire::Result<Option<Job>> {
        self.reader.open(&self.identity, &self.session, publish)
    }

    pub fn job(&mut self) -> Job {
        let publish = self.publish();
        self.open(&publish).unwrap().unwrap()
    }
}

pub fn job(glob: &str, function: &str, arguments: Vec<Value>) -> Publish {
    Publish::new(Targeting::new(glob, "glob"), vec![Call::new(function, arguments)])
}

pub fn pack(message: Dict) -> Vec<u8> {
    msgpack::pack(&message.into())
}

pub fn unpack(message: &[u8]) -> Dict {
    msgpack::unpack(message).unwrap().as_dict().unwrap().clone()
}

/// A `_minion_event` in the name of `id`, with `changes` laid over what it would hold.
pub fn sealed(session: &Session, id: &str, changes: Dict) -> Vec<u8> {
    let nonce = zester_wire::crypto::Nonce::random().unwrap();
    let load = dict! {
        "cmd" => "_minion_event", "tag" => "note", "id" => id, "nonce" => nonce.as_str(),
        "ts" => jiff::Timestamp::now().as_second(), "tok" => Value::bytes(&*session.proof),
    };
    load.extend(changes.iter());
    let load = Value::bytes(session.key.seal(&load.into(), None).unwrap());
    pack(dict! { "enc" => "aes", "version" => 3, "id" => id, "load" => load })
}

/// The events so far, without sign-ins.
pub fn drain(operator: &mut Operator) -> Vec<Event> {
    // Its reply comes after every earlier event.
    operator.presence().unwrap();
    let notices = std::iter::from_fn(|| operator.next_notice(Duration::ZERO).unwrap());
    let events = notices.filter_map(|notice| if let Notice::Event(event) = notice { Some(event) } else { None });
    events.filter(|event| event.tag != "salt/auth").collect()
}

/// The data of the next event whose tag matches.
pub fn next_event(operator: &mut Operator, glob: &str) -> Value {
    loop {
        match operator.next_notice(PATIENCE).unwrap().unwrap() {
            Notice::Event(event) if zester_pattern::glob::matches(glob, &event.tag) => return event.data,
            _ => {}
        }
    }
}

pub fn names(ids: &[zester_wire::MinionId]) -> Vec<&str> {
    ids.iter().map(|id| id.as_str()).collect()
}
