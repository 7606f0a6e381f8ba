use zester_testhost::{Reply, TestHost, json};

const BEFORE: &str = r#"
mkdir -p /srv/app/{conf.d,old/deep,lib,many} /srv/data
cd /srv/app
echo 'port = 80' >app.conf; echo one >conf.d/one; echo kept >/srv/data/file; echo log >history
echo old >old/deep/file; ln old/deep/file old/twin; ln -s deep/file old/link; mkfifo old/pipe
setfattr -n user.origin -v shipped old/deep/file; chown -R daemon:adm old
echo library >lib/libapp.so.1; ln -s libapp.so.1 lib/libapp.so; ln -s /srv/data data
echo tool >tool; chmod 4755 tool; echo odd >$'odd\xff name'
for n in {1..60}; do echo $n >many/$n; done
"#;

/// It creates, edits, renames, removes and chmods.
const INSTALLER: &str = r#"set -e
cd /srv/app
mkdir -p /opt/vendor/bin; echo program >/opt/vendor/bin/run; echo key >private.key
sed -i s/80/8080/ app.conf; echo more >>history; echo through >data/file
chmod 600 conf.d/one; echo two >conf.d/one; mv conf.d conf.available; mkdir conf.d; echo new >conf.d/one
chown nobody tool; chmod -R go= many; rm -r many old odd*
echo newer >/tmp/staged; mv /tmp/staged lib/libapp.so.2; ln -sfn libapp.so.2 lib/libapp.so
ln lib/libapp.so.1 /opt/vendor/linked; echo patched >>/opt/vendor/linked; rm /opt/vendor/linked
useradd --system vendor
"#;

pub fn host_with_installer() -> TestHost {
    let host = TestHost::new();
    host.write("/srv/salt/install.sh", INSTALLER).sh(BEFORE);
    host
}

pub fn traced(command: &str) -> String {
    json!({"job": {"cmd.run": [{"name": command}, {"shell": "/bin/bash"}, {"capture": true}]}}).to_string()
}

pub fn force(host: &TestHost) -> Reply {
    host.call(&["state.revert", "force=True"])
}

#[track_caller]
pub fn expect_whole(reply: Reply) {
    assert!(!reply.says("not revertible"), "{reply}");
    reply.expect_changed();
}
