//! `_modules` and `_utils`: names, values and loading.

use zester_testhost::{TestHost, json};

use crate::{NOTES, host_with, tool};

const SHOP: (&str, &str) = (
    "_modules/shop_tools.py",
    r#"
import datetime, threading
from os.path import join
import prices

__virtualname__ = "shop"
__virtual_aliases__ = ("store",)
__func_alias__ = {"open_": "open"}

def __init__(opts):
    __context__["owner"] = opts["id"]

def __virtual__():
    return __virtualname__

def open_(hour=9):
    "When it opens."
    return [hour, __context__["owner"], __grains__["kernel"], __pillar__.get("town"), prices.double(__utils__["prices.double"](1))]

def odd():
    return {1: (b"\xff", {3, 2}), "day": datetime.date(2030, 1, 2), "keys": {"z": 0, "a": 0}.keys(), "text": "é"}

def echo(value):
    return value

def stock(items):
    items.append("tea")

def merged():
    target = {"a": 1}
    __salt__["defaults.merge"](target, {"b": 2})
    return target

def opaque():
    return object()

def crowd():
    answers = []
    threads = [threading.Thread(target=lambda n=n: answers.extend(__salt__["test.echo"](str(n)) for _ in range(20))) for n in range(5)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    return "".join(sorted(set(answers))), len(answers)

def refused():
    import salt.exceptions
    try:
        __salt__["file.read"]("/nonexistent")
    except salt.exceptions.CommandExecutionError:
        __salt__["cmd.retcode"]("false")
        return ["no.such" in __salt__, __context__.pop("retcode")]

def save(path):
    __salt__["file.write"](path, "saved")
"#,
);
const PRICES: (&str, &str) = ("_utils/prices.py", "def double(n):\n    return 2 * n");

fn rendered(host: &TestHost, template: &str) -> String {
    host.write("/srv/salt/t", template);
    host.apply("/srv/out: {file.managed: [source: 'salt://t', template: jinja]}").expect_success();
    host.read("/srv/out")
}

fn exercise(host: &TestHost) {
    host.pillar("town: Bath");
    assert_eq!(host.call(&["store.open", "hour=7"]).local(), json!([7, "web1", "Linux", "Bath", 4]));
    assert_eq!(host.call(&["shop.merged"]).local(), json!({"a": 1, "b": 2}));
    assert_eq!(host.call(&["shop.crowd"]).local(), json!(["01234", 100]));
    assert_eq!(host.call(&["shop.refused"]).expect_success().local(), json!([false, 1]));
    assert_eq!(
        rendered(
            host,
            "{{ salt.shop.odd() }} {{ salt.shop.echo({(1, 2): 1.5}) }} {% set l = [] %}{% do salt.shop.stock(l) %}{{ l }}"
        ),
        r"{1: (b'\xff', {2, 3}), 'day': '2030-01-02', 'keys': ['z', 'a'], 'text': 'é'} {(1, 2): 1.5} ['tea']"
    );
    assert_eq!(rendered(host, "{{ salt.shop.echo(absent) is defined }}"), "False");
    host.apply("{% do salt.shop.stock(absent) %}").expect_failure("NameError: Jinja variable 'absent' is undefined");
    host.call(&["shop.opaque"]).expect_failure("an object of type object cannot be passed");
}

#[test]
fn functions_get_salts_names_and_dunders_and_values_keep_their_types() {
    let host = host_with(&[SHOP, PRICES]);
    exercise(&host);
    assert_eq!(
        rendered(&host, "{{ ['shop.join', 'shop_tools.odd', 'shop.open_'] | select('in', salt) | list }}"),
        "[]"
    );
    assert_eq!(host.call(&["sys.doc", "shop.open"]).local(), json!({"shop.open": "When it opens."}));
    let ran = host.apply("new: {module.run: [shop.echo: [1]]}\nold: {module.run: [name: shop.echo, value: 2]}");
    assert_eq!([&ran.state("new")["changes"]["shop.echo"], &ran.state("old")["changes"]["ret"]], [1, 2]);
}

#[test]
fn the_oldest_interpreter_does_the_same_but_cannot_vouch_for_a_state() {
    let host = host_with(&[SHOP, PRICES, NOTES, ("page.sls", "#!py\ndef run(): return {'a': 'note.kept'}")]);
    host.configure(&format!("python: {}", tool("oldest-python").display()));
    exercise(&host);
    host.call(&["state.apply", "page"]).expect_changed();
    let is_blind =
        host.sh(&format!("{} -c 'import sys; print(sys.version_info < (3, 9))'", tool("oldest-python").display()));
    assert_eq!(host.revert().says("did directly from Python"), is_blind == "True");
    assert!(!host.exists("/srv/notes"));
}

#[test]
fn a_functions_changes_revert_and_a_previewed_template_cannot_make_them() {
    let host = host_with(&[SHOP, PRICES]);
    let preview = host.preview("{% do salt['shop.save']('/srv/saved') %}a: test.nop").expect_success();
    assert!(preview.says("would call shop.save"), "{preview}");
    host.call(&["shop.save", "/srv/saved"]).expect_success();
    assert!(host.exists("/srv/saved"));
    host.revert().expect_success();
    assert!(!host.exists("/srv/saved"));
}

#[test]
fn a_file_with_a_built_in_name_replaces_the_module_and_a_virtual_name_only_adds() {
    let host = host_with(&[
        ("_modules/hashutil.py", "def md5_digest(text):\n    return 'mine'"),
        (
            "_modules/more.py",
            "def __virtual__():\n    return 'test'\ndef ping():\n    return 0\ndef pong():\n    return 1",
        ),
        ("_modules/random.py", "def __virtual__():\n    return False"),
    ]);
    let replaced = host.call(&["hashutil.md5_digest", "a"]);
    assert!(replaced.local() == "mine" && replaced.says("replaces the built-in module 'hashutil'"), "{replaced}");
    host.call(&["hashutil.sha256_digest", "a"]).expect_failure("is not available");
    assert_eq!([host.call(&["test.ping"]).local(), host.call(&["test.pong"]).local()], [json!(true), json!(1)]);
    host.call(&["random.get_str"]).expect_success();
}

#[test]
fn settings_add_folders_and_leave_modules_out_and_a_run_brings_its_environment() {
    let host = host_with(&[("_modules/banned.py", "def it(): return 1")]);
    host.configure("module_dirs: [/opt/mods]\nextension_modules: /opt/ext\nextmod_blacklist: {modules: [banned]}");
    host.configure("file_roots: {base: [/srv/salt], dev: [/srv/dev]}");
    for (path, name) in [("/opt/mods/one.py", "one"), ("/opt/ext/modules/two/__init__.py", "two")] {
        assert_eq!(host.write(path, "def it(): return 1").call(&[&format!("{name}.it")]).local(), 1);
    }
    host.call(&["banned.it"]).expect_failure("'banned.it' is not available");
    host.write("/srv/dev/_modules/trial.py", "def it(): return 'tried'")
        .write("/srv/dev/s.sls", "{{ salt.trial.it() }}: test.nop");
    host.call(&["trial.it"]).expect_failure("is not available");
    assert_eq!(host.call(&["state.apply", "s", "saltenv=dev"]).order(), ["tried"]);
}

#[test]
fn no_process_starts_until_python_is_needed_and_then_one_serves_the_job() {
    let host = TestHost::new();
    let started = |sls: &str| {
        host.write("/srv/salt/case.sls", sls);
        host.sh("strace -fqq -e trace=execve -o /tmp/trace zester-call --local state.apply case >/dev/null; grep -c execve /tmp/trace")
    };
    assert_eq!(started("a{{ 'no.such' in salt }}: test.nop"), "1");
    host.write("/srv/salt/_modules/m.py", "def it(): return 1").write(&format!("/srv/salt/{}", NOTES.0), NOTES.1);
    assert_eq!(started("{{ salt['test.echo']('a') }}: test.nop"), "1");
    assert_eq!(started("a{{ salt.m.it() }}: note.quiet\nb{{ salt.m.it() }}: note.quiet"), "2");
    assert!(host.sh("find /srv/salt -name __pycache__").is_empty());
}

#[test]
fn what_zester_does_not_take_from_python_gets_a_warning() {
    let edit = "def it():\n    __pillar__['a'] = 1\n    return [__pillar__['a'], __salt__['pillar.get']('a', 0)]";
    let host = host_with(&[
        ("_modules/edit.py", edit),
        ("_states/bulk.py", "def mod_aggregate(low): pass"),
        ("_engines/e.py", ""),
    ]);
    let reply = host.call(&["edit.it"]);
    assert!(reply.local() == json!([1, 0]) && reply.says("Python changed __pillar__"), "{reply}");
    assert!(host.call(&["sys.list_state_modules"]).says("mod_aggregate is not supported"));
    assert!(host.call(&["saltutil.sync_all"]).expect_success().says("salt://_engines/ is not loaded"));
}
