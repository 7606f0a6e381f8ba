//! `import salt`: the shim, Salt's own library, its modules and its extensions.

use zester_testhost::{TestHost, json, salt_programs};

use crate::{host_with, tool, write_tree};

fn host_with_salt(files: &[(&str, &str)]) -> TestHost {
    let host = TestHost::new();
    write_tree(&host, files);
    host.configure(&format!("python: {}/python3", salt_programs().display()));
    host
}

const USES: (&str, &str) = (
    "_modules/uses.py",
    r#"
import salt.exceptions, salt.serializers.json, salt.serializers.yaml, salt.utils.decorators.path, salt.utils.files
import salt.utils.json, salt.utils.network, salt.utils.path, salt.utils.platform, salt.utils.stringutils
from salt import utils

@utils.decorators.path.which("no-such-program")
def _needy():
    pass

def common():
    path = utils.files.mkstemp()
    with utils.files.fopen(path, "w") as file:
        utils.json.dump({"a": "é"}, file)
    with utils.files.fopen(path) as file:
        text = file.read()
    utils.files.remove(path), utils.files.remove(path)
    try:
        _needy()
    except salt.exceptions.CommandNotFoundError as error:
        refusal = isinstance(error, salt.exceptions.SaltException)
    return [
        text, refusal, utils.json.loads(text), utils.path.which("no-such"), utils.path.which_bin(["no-such", "sh"]),
        utils.stringutils.to_unicode(utils.stringutils.to_bytes("é")), utils.platform.is_linux(), utils.platform.is_windows(),
        utils.network.in_subnet("10.0.0.0/8", "10.1.2.3"), utils.network.mac2eui64("02:42:ac:11:00:02", "fd00::/64"),
        utils.network.mac2eui64("02:42:ac:11:00:02"), str(salt.exceptions.CommandExecutionError("why")),
        salt.serializers.json.serialize({"a": [1]}), salt.serializers.yaml.serialize({"a": [1], "b": {"c": "d"}}),
    ]

def rare():
    from salt.utils import dictupdate
    return dictupdate.update({"a": {"b": 1}}, {"a": {"c": 2}})
"#,
);

#[test]
fn the_shim_answers_as_salts_library_does_and_names_what_it_lacks() {
    let (shimmed, installed) = (host_with(&[USES]), host_with_salt(&[USES]));
    let answer = |host: &TestHost| host.call(&["uses.common"]).expect_success().local();
    assert_eq!(answer(&shimmed), answer(&installed));
    shimmed.call(&["uses.rare"]).expect_failure("salt.utils.dictupdate is not in zester's shim of Salt: install Salt");
    assert_eq!(installed.call(&["uses.rare"]).local(), json!({"a": {"b": 1, "c": 2}}));
    installed.configure("python_salt: shim").call(&["uses.rare"]).expect_failure("shim");
}

#[test]
fn a_state_of_a_real_salt_extension_runs() {
    let host = host_with_salt(&[]);
    // The extension loads only where Apache's control program exists. It does not run it here.
    host.sh("ln -s /bin/true /usr/local/bin/apache2ctl");
    // zester has a state of that name itself, so the extension's runs under another.
    let original = tool("extension");
    host.sh(&format!(
        "cp -r {} /srv/library; cd /srv/library/saltext/apache/states; mv apache.py httpd.py",
        original.display()
    ));
    host.write("/srv/salt/case.sls", "/srv/site.conf: {httpd.configfile: [config: [Listen: '8080']]}");
    let apply = |test| {
        host.run(
            "env",
            &["PYTHONPATH=/srv/library", "zester-call", "--local", "--out=json", "state.apply", "case", test],
        )
    };
    apply("test=True").expect_pending();
    assert!(!host.exists("/srv/site.conf"));
    apply("test=False").expect_changed();
    assert_eq!(host.read("/srv/site.conf").trim(), "Listen 8080");
    apply("test=False").expect_unchanged();
    assert!(host.revert().says("what httpd.configfile did directly"));
}

#[test]
fn salts_own_modules_fill_gaps_only_when_they_are_named() {
    let host = host_with_salt(&[]);
    host.write("/etc/logrotate.conf", "rotate 4\n");
    let sls = "before: {test.succeed_with_changes: [prereq: [kept]]}\nkept: {logrotate.set: [key: rotate, value: 9]}\n\
        /srv/b: {file.managed: [contents: ours]}";
    host.apply("kept: logrotate.set").expect_failure("zester has no such state function");
    host.configure("salt_modules: [logrotate, file]").apply_with(sls, &["test=True"]).expect_pending();
    assert_eq!(host.read("/etc/logrotate.conf"), "rotate 4\n");
    host.apply(sls).expect_changed();
    assert!(host.revert().says("what logrotate.set did directly"));
    assert!(host.read("/etc/logrotate.conf").contains("rotate 9") && !host.exists("/srv/b"));
    host.configure("python_salt: shim").apply("kept: logrotate.set").expect_failure("`salt_modules` needs Salt");
}
