//! `zester-api`, through curl.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use zester_testhost::{Json, Reply, json, project, wait_until};

use crate::harness::{Master, PASSWORD, next_event};

const CLIENTS: &str = "netapi_enable_clients: [local, local_async, local_batch, runner, runner_async, wheel]\n";
const USERS: [(&str, &str); 2] = [("ana", "['.*', '@runner', '@wheel']"), ("bo", "[test.ping]")];

struct Api {
    master: Master,
    process: Child,
    url: String,
}

impl Api {
    /// With TLS. `options` are further lines of its section.
    fn start(options: &str) -> Self {
        let master = Master::with_users(&USERS, CLIENTS);
        let [certificate, key] = ["api.crt", "api.key"].map(|name| master.path(name).display().to_string());
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1";
        Reply::from(
            Command::new("openssl")
                .args(request.split(' '))
                .args(["-out", &certificate, "-keyout", &key])
                .output()
                .unwrap(),
        )
        .expect_success();
        let section = format!("host: 127.0.0.1\nport: 0\nssl_crt: {certificate}\nssl_key: {key}\n{options}");
        let section = section.replace("ROOT", &master.path("").display().to_string()).replace('\n', "\n  ");
        master.write("master.d/api.conf", format!("rest_cherrypy:\n  {section}"));
        let log = File::create(master.path("api.log")).unwrap();
        let process = master.command("zester-api").args(["-l", "info"]).stderr(log).spawn().unwrap();
        let log = || std::fs::read_to_string(master.path("api.log")).unwrap();
        wait_until("the API is ready", || log().contains("tls="));
        let url = format!("https://127.0.0.1:{}", log().split("port=").nth(1).unwrap().split(' ').next().unwrap());
        Self { master, process, url }
    }

    fn curl(&self, path: &str, token: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["-sN", "--noproxy", "*", "--path-as-is", "--cacert"]).arg(self.master.path("api.crt"));
        curl.arg(format!("{}{path}", self.url)).args(["-H", &format!("X-Auth-Token: {token}")]);
        curl
    }

    fn send(&self, path: &str, token: &str, args: &[&str]) -> (u16, String) {
        let reply = Reply::from(self.curl(path, token).args(args).args(["-w", "\n%{http_code}"]).output().unwrap());
        let (body, status) = reply.stdout.rsplit_once('\n').unwrap();
        (status.parse().unwrap(), body.into())
    }

    fn post(&self, path: &str, token: &str, body: Json) -> (u16, Json) {
        let (status, text) = self.send(path, token, &["-H", "Content-Type: application/json", "-d", &body.to_string()]);
        (status, text.parse().unwrap())
    }

    fn get(&self, path: &str, token: &str) -> Json {
        self.send(path, token, &[]).1.parse().unwrap()
    }

    fn log_in(&self, prefix: &str, user: &str) -> String {
        self.post(&format!("{prefix}/login"), "", password(user)).1["return"][0]["token"].as_str().unwrap().into()
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn password(user: &str) -> Json {
    json!({ "eauth": "file", "username": user, "password": PASSWORD })
}

fn with(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

#[test]
fn jobs_runners_and_keys_go_through_every_route() {
    let api = Api::start("");
    let [mut minion, _away] = ["web1", "web2"].map(|id| api.master.minion(id));
    let (mut inbox, token) = (api.master.subscribe(&mut minion), api.log_in("", "ana"));
    let (answered, job) = std::thread::scope(|scope| {
        let asking = scope.spawn(|| {
            api.send("/", &token, &["-d", "client=local&tgt=web*&fun=test.arg&arg=1&arg=x%3D%5B2%5D&timeout=60"])
        });
        let job = inbox.job();
        minion.answer(&job.jid, "pong");
        (asking.join().unwrap(), job)
    });
    assert_eq!(answered, (200, r#"{"return": [{"web1": "pong", "web2": false}]}"#.into()));
    assert_eq!(
        (job.user.as_str(), format!("{:?}", job.calls[0].split().0), job.calls[0].keywords().get("x")),
        ("ana", "[1]".into(), Some(vec![2].into()))
    );
    assert_eq!(api.get(&format!("/jobs/{}", job.jid), &token)["return"], json!([{ "web1": "pong" }]));
    assert_eq!(api.get("/jobs/", &token)["return"][0][job.jid.as_str()]["User"], "ana");
    assert_eq!(api.get("/jobs/20240131100000000001", &token)["status"], 404);

    let (status, started) = api.post("/minions", &token, json!([{ "tgt": "web1", "fun": "test.ping" }]));
    assert_eq!((status, &started["_links"]["jobs"][0]["href"]), (202, &json!(format!("/jobs/{}", inbox.job().jid))));
    let runner = json!({ "client": "runner", "fun": "test.arg", "arg": ["a", "b=1"], "c": true });
    let expected = json!({ "return": [{ "args": ["a"], "kwargs": { "b": 1, "c": true } }] });
    assert_eq!(api.post("/run", "", with(runner.clone(), password("ana"))), (200, expected.clone()));
    let own = api.post("/token", "", password("ana")).1[0]["token"].clone();
    assert_eq!(api.post("/run", "", with(runner, json!({ "token": own }))).1, expected);
    let cookie = format!("session_id={token}");
    assert!(
        api.send("/keys", "", &["-b", &cookie, "-H", "Accept: application/x-yaml"])
            .1
            .contains("  minions:\n  - web1\n")
    );

    let (archive, request) =
        (api.master.path("keys.tar").display().to_string(), with(password("ana"), json!({ "mid": "new1" })));
    let sent = ["-H", "Content-Type: application/json", "-d", &request.to_string(), "-o", &archive];
    assert_eq!(api.send("/keys", "", &sent).0, 200, "{:?}", std::fs::read_to_string(&archive));
    let public = Command::new("tar").args(["-xOf", &archive, "minion.pub"]).output().unwrap().stdout;
    assert_eq!(public, std::fs::read(api.master.path("pki/minions/new1")).unwrap());
    assert_eq!(api.post("/keys", "", request).0, 409);
    assert!(api.get("/keys/new1", &token)["return"]["minions"]["new1"].as_str().unwrap().contains(':'));
    let rejected = api.post(
        "/",
        &token,
        json!({ "client": "wheel", "fun": "key.reject", "match": "new1", "include_accepted": true }),
    );
    assert_eq!(rejected.1["return"][0]["data"]["return"], json!({ "minions_rejected": ["new1"] }));

    let described =
        zester_value::yaml::load(&std::fs::read_to_string(project().join("pkg/api/openapi.yaml")).unwrap()).unwrap();
    for (path, methods) in described.get("paths").unwrap().as_dict().unwrap().iter() {
        for method in methods.as_dict().unwrap().keys() {
            let status =
                api.send(&path.to_string().replace("{id}", "x"), "", &["-X", &method.to_string().to_uppercase()]).0;
            assert!([200, 400, 401].contains(&status), "{method} {path}: {status}");
        }
    }
}

#[test]
fn what_is_not_allowed_or_not_understood_is_refused_and_runs_nothing() {
    let api = Api::start("max_request_body_size: 2000\napi_acl: {users: {ana: [192.0.2.1], '*': [127.0.0.1]}}");
    let (_minion, token) = (api.master.minion("web1"), api.log_in("", "bo"));
    let ping = |more: Json| with(json!({ "client": "local_async", "tgt": "*", "fun": "test.ping" }), more);
    for (path, token, body, status) in [
        ("/", "", ping(json!({})), 401),
        ("/", "", ping(password("bo")), 401),
        ("/", "0123abcd", ping(json!({})), 401),
        ("/run", "", ping(json!({})), 401),
        ("/run", "", ping(json!({ "token": "../../users" })), 401),
        ("/run", "", ping(password("ana")), 401),
        ("/run", "", ping(with(password("bo"), json!({ "eauth": "auto" }))), 401),
        ("/", &token, ping(json!({ "fun": ["test.ping", "cmd.run"], "arg": [[], ["id"]] })), 401),
        ("/", &token, json!({ "client": "runner", "fun": "salt.cmd", "arg": ["test.ping"] }), 401),
        ("/", &token, ping(json!({ "client": "ssh" })), 400),
        ("/", &token, ping(json!({ "client": "local_subset" })), 400),
        ("/", &token, ping(json!({ "test": true })), 400),
        ("/", &token, ping(json!({ "tgt_type": "sideways" })), 400),
        ("/", &token, json!([7]), 400),
        ("/", &token, ping(json!({ "arg": ["x".repeat(2000)] })), 413),
        ("/hook/deploy", "", json!({}), 401),
        ("/ws", &token, json!({}), 404),
    ] {
        assert_eq!(api.post(path, token, body.clone()).0, status, "{path} {body}");
    }
    assert_eq!(api.send("/", &token, &["-H", "Content-Type: text/xml", "-d", "<x/>"]).0, 406);
    assert_eq!(api.send("/", &token, &["-H", "Transfer-Encoding: chunked", "-d", &"x".repeat(3000)]).0, 413);
    assert_eq!(api.send(&format!("/events?token={token}"), "", &[]).0, 400);
    assert!(api.master.operator().jobs().unwrap().is_empty());
    wait_until("logins are limited", || {
        api.post("/login", "", with(password("bo"), json!({ "password": "x" }))).0 == 429
    });
}

#[test]
fn a_webhook_fires_an_event_that_the_stream_carries_until_the_logout() {
    let api = Api::start("root_prefix: /api/\nstatic: ROOT/files\napp: ROOT/files/index.html");
    let token = api.log_in("/api", "bo");
    let mut stream = api.curl("/api/events", &token).stdout(Stdio::piped()).spawn().unwrap();
    let (mut lines, mut events) =
        (BufReader::new(stream.stdout.take().unwrap()).lines().map(Result::unwrap), api.master.events());
    assert_eq!(lines.next().unwrap(), "retry: 400");
    assert_eq!(api.send("/api/hook/ci/d%C3%A9j%C3%A0", &token, &["-d", "build=7", "-H", "x-hub-signature: s"]).0, 200);
    assert_eq!(lines.next().unwrap(), "tag: salt/netapi/hook/ci/déjà");
    let data = next_event(&mut events, "salt/netapi/*");
    assert_eq!(
        [data.traverse("post:build", ":"), data.traverse("headers:X-Hub-Signature", ":")],
        [Some("7".into()), Some("s".into())]
    );
    assert!(!lines.next().unwrap().contains(&token));
    assert_eq!(api.send("/api/hook/a%0Adata:%20x", &token, &["-d", ""]).0, 400);

    api.master.write("files/index.html", "page");
    let served = ["/api/app/any", "/api/static/index.html", "/api/static/../users", "/api/"]
        .map(|path| api.send(path, "", &[]).0);
    assert_eq!(served, [200, 200, 404, 200]);
    assert_eq!(api.send("/api/logout", &token, &["-d", ""]).0, 200);
    stream.wait().unwrap();
}

#[test]
fn it_does_not_start_without_tls_unless_told_to() {
    let master = Master::prepare("");
    let refusal = |section: &str| master.write("master.d/api.conf", section).run("zester-api", &[]);
    refusal("").expect_failure("the setting `rest_cherrypy` must be a mapping");
    refusal("rest_cherrypy: {port: 0}")
        .expect_failure("api.conf, line 1, in `rest_cherrypy`: the setting `ssl_crt` and `ssl_key` are needed");
    refusal("rest_cherrypy: {port: 0, ssl_crt: /missing.crt, ssl_key: /missing.key}")
        .expect_failure("cannot use /missing.crt for TLS");
    refusal("rest_cherrypy: {port: 0, host: 127.0.0.1, disable_ssl: true, webhook_url: /jobs}")
        .expect_failure("`/jobs` is a path of the API's own");
}
