//! Hosts and runs that several tests share.

use zester_testhost::{Json, TestHost};

pub const JOURNAL: &str = "/var/lib/zester/journal";

/// A host with something of each kind for a run to change.
pub fn furnished() -> TestHost {
    let host = TestHost::new();
    host.sh("mkdir -p /srv/old/sub /srv/site
        echo one > /srv/site/app.conf; chmod 640 /srv/site/app.conf; setfattr -n user.note -v kept /srv/site/app.conf
        echo tool > /srv/site/tool; chmod 4755 /srv/site/tool
        echo data > /srv/old/sub/data; chown 1:2 /srv/old/sub/data; ln /srv/old/sub/data /srv/old/twin
        ln -s sub/data /srv/old/link; chmod 2750 /srv/old/sub
        ln -s v1 /srv/site/current");
    host
}

pub const FILES: &str = "
/srv/site/app.conf: {file.managed: [contents: two, user: daemon]}
again: {file.managed: [name: /srv/site/app.conf, contents: three]}
/srv/site/new/deep.conf: {file.managed: [contents: deep, makedirs: true, mode: '0600']}
/srv/site/tool: {file.managed: [user: daemon, replace: false]}
/srv/site/current: {file.symlink: [target: v2]}
/srv/old: file.absent
";

/// Adds accounts for [`ACCOUNTS`] to change.
pub fn populate(host: &TestHost) {
    host.sh("groupadd -g 2100 ops; mkdir /srv/home
        useradd -u 2001 -G ops -p '$6$salt$hash' -e 2040-01-01 -d /srv/home/ana ana
        useradd -u 2002 -d /srv/home/bo bo
        for user in ana bo; do
          mkdir /srv/home/$user; echo notes > /srv/home/$user/notes; chown -R $user: /srv/home/$user
        done");
}

pub const ACCOUNTS: &str = "
web: {group.present: [gid: 2200]}
cy: {user.present: [uid: 2003, groups: [web], home: /srv/home/cy, createhome: true]}
/srv/home/cy/hello: {file.managed: [contents: hello, user: cy]}
bo: {user.present: [uid: 2012, shell: /bin/bash]}
ana: {user.absent: [purge: true]}
ops: group.absent
/srv/site/app.conf: {file.managed: [contents: two, group: web]}
";

pub fn runs(host: &TestHost) -> Vec<Json> {
    host.call(&["state.runs"]).expect_success().local().as_array().unwrap().clone()
}

pub fn latest(host: &TestHost) -> String {
    runs(host)[0]["id"].as_str().unwrap().to_owned()
}

pub fn statuses(host: &TestHost) -> Vec<String> {
    runs(host).iter().map(|run| run["status"].as_str().unwrap().to_owned()).collect()
}

/// A state that gives a file this one line.
pub fn managed(path: &str, contents: &str) -> String {
    format!("{path}: {{file.managed: [contents: {contents}]}}\n")
}

/// What the reverts of a host have kept, as text.
pub fn kept(host: &TestHost) -> String {
    host.sh(&format!("find {JOURNAL} -path '*/kept/*' -type f -exec cat {{}} +"))
}
