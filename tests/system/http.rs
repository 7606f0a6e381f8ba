use zester_testhost::{TestHost, json};

/// Answers with what it was sent. Over TLS it wants a client certificate.
const SERVER: &str = r#"
import http.server, json, ssl, threading
tries = []
class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        status, kind, text = 200, "application/json", json.dumps({"line": f"{self.command} {self.path}", "body": body, **self.headers})
        if self.path == "/slow":
            tries.append(1)
            status = 200 if len(tries) > 2 else 503
        status = {"/missing": 404, "/away": 302}.get(self.path, status)
        if self.path == "/xml":
            kind, text = "text/xml", "<all><one><a>1</a><a>2</a></one><two>b</two></all>"
        self.send_response(status)
        self.send_header("location", "http://localhost:8080/there")
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())
    do_GET = do_POST = do_PUT = answer
plain, secure = (http.server.HTTPServer(("127.0.0.1", port), Handler) for port in (8080, 8443))
context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="/srv/crt")
context.load_cert_chain("/srv/crt", "/srv/key")
context.verify_mode = ssl.CERT_REQUIRED
Handler.protocol_version = "HTTP/1.0"
secure.socket = context.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=secure.serve_forever).start()
plain.serve_forever()
"#;

#[test]
fn requests_are_sent_as_given_and_waited_for() {
    let (host, url) = (TestHost::new(), |path: &str| format!("http://127.0.0.1:8080{path}"));
    let ask =
        |path: &str, args: &[&str]| host.call(&[&["http.query", &url(path)], args].concat()).expect_success().local();
    assert_eq!(ask("/", &["status=True"])["status"], 0);
    host.write("/srv/server.py", SERVER).sh(
        "cd /srv; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key -out crt
        setsid /usr/bin/python3 server.py >/tmp/requests 2>&1 </dev/null &",
    );
    let wait = format!(
        "{}: {{http.wait_for_successful_query: [status: 200, match: GET, request_interval: 0.05]}}",
        url("/slow")
    );
    host.preview(&wait).expect_success();
    assert!(!host.read("/tmp/requests").contains("slow"));
    assert!(host.apply(&wait).expect_unchanged().says("Status 200 was found"));

    let args = ["method=PUT", "params={q: a b&c}", "data={k: [1, é]}", "username=u", "password=p", "decode=True"];
    let seen = &ask("/x?y", &args)["dict"];
    assert_eq!(
        json!([seen["line"], seen["body"], seen["authorization"]]),
        json!(["PUT /x?y&q=a+b%26c", "k=1&k=%C3%A9", "Basic dTpw"])
    );
    let seen = &ask("/away", &["method=POST", "data=x", "header_list=['X-Token: a:b']", "decode=True"])["dict"];
    assert_eq!(json!([seen["line"], seen["x-token"]]), json!(["GET /there", null]));
    let read = ask("/xml", &["decode=True", "headers=True"]);
    assert_eq!(
        json!([read["dict"], read["headers"]["Content-Type"]]),
        json!([[{"a": ["1", "2"]}, {"two": "b"}], "text/xml"])
    );
    assert_eq!(ask("/missing", &[])["error"], "HTTP 404: Not Found");
    host.call(&["http.query", &url("/"), "header_dict={a: \"b\\nc: d\"}"]).expect_failure("line break");

    let secure =
        |args: &[&str]| host.call(&[&["http.query", "https://localhost:8443/", "status=True"], args].concat()).local();
    assert_eq!(secure(&["ca_bundle=/srv/crt", "cert=[/srv/crt, /srv/key]"])["status"], 200);
    assert_eq!(secure(&["cert=[/srv/crt, /srv/key]"])["status"], 0);

    host.apply(&format!("{}: {{http.query: [status: [200, 404], status_type: list]}}", url("/missing")))
        .expect_unchanged();
    host.apply(&format!("{}: {{http.query: [match: GET]}}", url("/missing"))).expect_failure("HTTP 404");
    host.apply(&format!("{}: {{http.query: [match: 'P[OU]', match_type: pcre]}}", url("/")))
        .expect_failure("was not found");
}
