//! Objects of a tree's own classes, in templates.

use zester_testhost::json;

use crate::host_with;

const POOL: &str = r#"
import ipaddress

class Pool:
    def __init__(self):
        self.taken, self._key = [], "private"
    def take(self, name, times=1):
        self.taken += [name] * times
    def save(self):
        __salt__["file.write"]("/srv/pool", *self.taken)
    def __len__(self):
        return len(self.taken)
    def __str__(self):
        return "+".join(self.taken)

def new():
    return {"pool": Pool()}

def network(text):
    return ipaddress.ip_network(text)

def kind(value):
    return type(value).__name__
"#;

#[test]
fn a_template_uses_an_object_that_stays_in_python() {
    let host = host_with(&[("_modules/pool.py", POOL)]);
    let setup = "{% set pool, net = salt.pool.new().pool, salt.pool.network('10.0.0.0/30') %}";
    let cases = [
        ("not pool", json!(true)),
        ("pool.take('a', times=2)", json!(null)),
        ("[not pool, pool | length, pool | string, pool.taken]", json!([false, 2, "a+a", ["a", "a"]])),
        (
            "[pool._key is defined, pool.take.__globals__ is defined, pool.nothing is defined]",
            json!([false, false, false]),
        ),
        ("[pool is iterable, net is iterable, pool.take is callable]", json!([false, true, true])),
        ("[salt.pool.kind(net), net.prefixlen, '%s' % (net[1] + 1)]", json!(["IPv4Network", 30, "10.0.0.2"])),
        ("net.hosts() | sort(reverse=true) | join(' ')", json!("10.0.0.2 10.0.0.1")),
        ("[net[1] in net, net == salt.pool.network('10.0.0.0/30'), net == pool]", json!([true, true, false])),
    ];
    let listed: Vec<_> = cases.iter().map(|(expression, _)| *expression).collect();
    host.write("/srv/salt/all.jinja", format!("{setup}{{{{ [{}] | tojson }}}}", listed.join(", ")));
    let answers =
        host.call(&["slsutil.renderer", "salt://all.jinja", "default_renderer=jinja|json"]).expect_success().local();
    for (at, (expression, answer)) in cases.iter().enumerate() {
        assert_eq!(&answers[at], answer, "{expression}");
    }
    host.apply(&format!("{setup}\n{{{{ net.supernet(99) }}}}")).expect_failure("case.sls:2: ValueError");
    host.apply_with(&format!("{setup}{{% do pool.save() %}}a: test.nop"), &["test=True"]).expect_success();
    assert!(!host.exists("/srv/pool"));
}
