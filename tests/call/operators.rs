//! What operators type, beside what real Salt answers on the same host.

use zester_testhost::{Json, TestHost, json, salt_programs, wait_until};

/// These give the same on every call.
const STEADY: &str = "disk.blkid('/srv/swap'); disk.percent('/srv/a b'); disk.usage()['/srv/a']; \
    disk.inodeusage()['/srv/a']; status.diskusage('/srv/a'); status.version(); status.nproc(); \
    ps.disk_usage('/srv/a'); ps.num_cpus(); ps.total_physical_memory(); ps.get_users(); ps.pgrep('a-sleeper-with-a-long'); \
    ps.pgrep('^a-sl.*name$', 'root', False, True); ps.pgrep('a-sleeper', 'nobody'); ps.network_io_counters('nowhere'); \
    ps.proc_info(sleeper, ['name', 'cmdline', 'exe', 'ppid', 'status', 'username', 'uids', 'nice', 'num_fds']); \
    network.routes('inet'); network.default_route('inet'); network.get_route('10.9.0.7'); network.arp(); network.ip_neighs(); \
    network.ifacestartswith('10.9'); network.iphexval('10.9.0.7'); network.connect('127.0.0.1', 9); \
    dnsutil.parse_hosts(); pkg.which('/usr/bin/dpkg'); pkg.which('dpkg'); pkg.file_list('hostname'); \
    pkg.file_dict('hostname', 'passwd'); pkg.info_installed('hostname', 'passwd'); pkg.get_selections('host*'); \
    pkg.show('hostname', filter='section'); cmd.shells(); cmd.exec_code('sh', 'echo $1', args='two words'); \
    ssh.auth_keys('root'); ssh.auth_keys(['root', 'nobody'], fingerprint_hash_type='md5'); ssh.host_keys('/srv/keys'); \
    ssh.host_keys('/srv/keys', private=False); ssh.user_keys('root'); ssh.check_key_file('root', '/srv/keys/ssh_host_ed25519_key.pub'); \
    ssh.get_known_host_entries('root', 'git'); ssh.check_known_host('root', 'git', 'AAAA'); \
    hashutil.digest_file('/etc/hosts', 'sha256'); hashutil.base64_encodefile('/etc/passwd'); hashutil.hmac_compute('text', ''); \
    hashutil.hmac_signature('text', 'key', 'avqQRqlXnK0UOjhMG1ZLmiUNJ9b2pj+fIL86dZTJ4sY='); \
    hashutil.github_signature('text', 'key', 'sha1=369e2959eb49450338b212748f77d8ded74847bb'); \
    timezone.get_offset(); timezone.get_zonecode(); sysctl.show('/srv/sysctl.conf'); test.arg_type(1, 'a', b=[]); test.arg_repr(1, b='c')";

/// These give figures that move.
const MOVING: &str = "status.cpustats(); status.cpuinfo(); status.diskstats(); status.netdev(); status.vmstats(); \
    status.procs()[sleeper | string]; ps.cpu_times(); ps.cpu_times(True); ps.cpu_percent(); ps.virtual_memory(); ps.swap_memory(); \
    ps.disk_partitions(True); ps.network_io_counters(); ps.boot_time(); ps.top(1, 0)[0].cpu; ps.top(1, 0)[0].mem; ps.psaux('a-sleeper')";

fn shape(value: &Json) -> Json {
    match value {
        Json::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), shape(value))).collect(),
        Json::Array(items) => items.iter().map(shape).collect(),
        Json::Number(number) => json!(if number.is_f64() { "float" } else { "integer" }),
        Json::String(_) => json!("text"),
        other => other.clone(),
    }
}

/// Starts a program with a name that the kernel cuts short, and gives its id.
fn start_sleeper(host: &TestHost) -> String {
    let pid = host.sh("cp /bin/sleep /srv/a-sleeper-with-a-long-name
        setsid /srv/a-sleeper-with-a-long-name infinity </dev/null >/dev/null 2>&1 & echo $!");
    wait_until("it sleeps", || host.read(&format!("/proc/{pid}/stat")).contains("(a-sleeper-with-) S"));
    pid
}

#[test]
fn questions_about_the_host_get_salts_answers() {
    let host = TestHost::new();
    host.sh(
        r#"mkdir -p /srv/a '/srv/a b' /srv/keys /root/.ssh; mount -t tmpfs -o size=1m one /srv/a
        mount -t tmpfs -o size=1m 'two words' '/srv/a b'; head -c 512k /dev/zero | tee /srv/a/half >'/srv/a b/half'
        head -c 1m /dev/zero >/srv/swap; mkswap -q -L 'my label' /srv/swap 2>/dev/null
        ip link add near type veth peer far; ip link set near up; ip link set far up; ip address add 10.9.0.2/24 dev near
        ip route add default via 10.9.0.1; ip neigh add 10.9.0.1 lladdr 02:00:00:00:00:01 dev near
        ssh-keygen -qt ed25519 -N '' -C 'a comment' -f /srv/keys/ssh_host_ed25519_key; key=$(cat /srv/keys/*.pub)
        rm -f /root/.ssh/*; cp /srv/keys/ssh_host_ed25519_key /root/.ssh/id_ed25519
        echo "no-pty,from=\"10.0.0.1\" $key" >/root/.ssh/authorized_keys; echo "git ${key% a comment}" >/root/.ssh/known_hosts
        printf '# a = 1\nvm.swappiness = 3\n' >/srv/sysctl.conf; printf '10.9.0.1 a b\n# none\n10.9.0.1 c\n' >/etc/hosts
        echo '[7] [00042] [ts/0] [ana     ] [pts/0       ] [10.9.0.1            ] [10.9.0.1       ] [2024-05-01T10:00:00,000000+00:00]' |
          utmpdump -r >/run/utmp 2>/dev/null"#,
    );
    let (sleeper, calls): (_, Vec<_>) = (start_sleeper(&host), STEADY.split("; ").chain(MOVING.split("; ")).collect());
    let listed: Vec<_> = calls.iter().map(|call| format!("salt.{call}")).collect();
    host.write(
        "/srv/salt/all.jinja",
        format!("{{% set sleeper = {sleeper} %}}{{{{ [{}] | tojson }}}}", listed.join(",\n")),
    );
    let render = ["slsutil.renderer", "salt://all.jinja", "default_renderer=jinja|json"];
    let ours = host.call(&render).expect_success().local();
    let salt = salt_programs().join("salt-call");
    let theirs =
        host.run(salt.to_str().unwrap(), &[&["--local", "--out=json"], &render[..]].concat()).expect_success().local();
    for (at, call) in calls.iter().enumerate() {
        match *call {
            // Salt cuts a mount point off at a space.
            "disk.percent('/srv/a b')" => assert_eq!(ours[at], "50%"),
            "disk.usage()['/srv/a']" | "disk.inodeusage()['/srv/a']" => assert_eq!(ours[at]["filesystem"], "one"),
            _ if STEADY.contains(call) => assert_eq!(ours[at], theirs[at], "{call}"),
            _ => assert_eq!(shape(&ours[at]), shape(&theirs[at]), "{call}"),
        }
    }
}

#[test]
fn a_signal_reaches_only_what_it_names_and_never_in_a_preview() {
    let host = TestHost::new();
    let pid = start_sleeper(&host);
    let state = || host.call(&["ps.proc_info", &pid, "attrs=[status]"]).local()["status"].clone();
    host.call(&["ps.pkill", ""]).expect_failure("every process");
    host.call(&["ps.kill_pid", "-1"]).expect_failure("non-negative");
    host.call(&["ps.kill_pid", &pid, "signal=99"]).expect_failure("not the number of a signal");
    assert_eq!(host.call(&["ps.kill_pid", "0"]).local(), false);
    host.apply_with(&format!("{{% do salt.ps.kill_pid({pid}) %}}a: test.nop"), &["test=True"]).expect_success();
    assert_eq!(state(), "sleeping");
    assert_eq!(host.call(&["status.pid", "a-sleeper.*infinity"]).local(), pid);

    let stopped = host.call(&["ps.pkill", "long-name infinity", "full=True", "signal=19"]).local();
    assert_eq!(stopped, json!({"killed": [pid.parse::<u32>().unwrap()]}));
    wait_until("it stops", || state() == "stopped");
    assert_eq!(host.call(&["ps.status", "stopped"]).local()[0]["name"], "a-sleeper-with-a-long-name");
    assert!(host.call(&["state.revert"]).says("not revertible: SIGSTOP"));
    assert_eq!(host.call(&["ps.kill_pid", &pid, "9"]).local(), true);
}

#[test]
fn a_name_server_on_this_host_is_asked_reached_and_listed() {
    let host = TestHost::new();
    let debs = std::env::var("ZESTER_TEST_DEBS").expect("`make test` sets ZESTER_TEST_DEBS");
    host.sh(&format!(
        r#"mkdir /opt/net; cd {debs}
        for deb in bind9-{{dnsutils,libs}}_* dnsmasq-base_* iputils-ping_* traceroute_* \
          lib{{uv1,fstrm,jemalloc,lmdb,maxminddb,protobuf-c,nfnetlink,netfilter-conntrack}}*; do
          if [ -e $deb ]; then dpkg -x $deb /opt/net; fi
        done
        echo /opt/net/usr/lib/*-gnu* >/etc/ld.so.conf.d/net.conf; ldconfig
        ln -s /opt/net/usr/bin/traceroute.db /usr/local/bin/traceroute
        ln -s $(find /opt/net -type f -path '*/bin/dig' -o -type f -path '*/bin/ping') /usr/local/bin
        /opt/net/usr/sbin/dnsmasq -C /dev/null --no-resolv --no-hosts --user=root --bind-interfaces --listen-address=127.0.0.1 \
          --local=/zone.test/ --host-record=mail.zone.test,10.1.1.1,fd00::1 --cname=www.zone.test,mail.zone.test \
          --mx-host=zone.test,mail.zone.test,5 --txt-record=zone.test,other \
          --txt-record='zone.test,v=spf1 ip4:10.2.0.0/16 -ip4:10.3.0.1 include:more.zone.test' \
          --txt-record='more.zone.test,v=spf1 ip6:fd00::/64' --txt-record='loop.zone.test,v=spf1 redirect=loop.zone.test' \
          --dns-rr=zone.test,2,046d61696c047a6f6e65047465737400"#
    ));
    let dig = |words: &[&str]| host.call(&[words, &["nameserver=127.0.0.1"]].concat());
    for (words, answer) in [
        (&["dig.A", "www.zone.test"][..], json!(["10.1.1.1"])),
        (&["dnsutil.AAAA", "mail.zone.test"], json!(["fd00::1"])),
        (&["dig.CNAME", "www.zone.test"], json!("mail.zone.test.")),
        (&["dig.PTR", "10.1.1.1"], json!(["mail.zone.test."])),
        (&["dig.MX", "zone.test", "resolve=True"], json!([["5", "10.1.1.1"]])),
        (&["dig.NS", "zone.test"], json!(["10.1.1.1"])),
        (&["dig.TXT", "none.zone.test"], json!([])),
        (&["dig.SPF", "zone.test"], json!(["10.2.0.0/16", "fd00::/64"])),
    ] {
        assert_eq!(dig(words).local(), answer, "{words:?}");
    }
    dig(&["dig.SPF", "loop.zone.test"]).expect_failure("more than 10");
    dig(&["dig.A", "host=-f/etc/passwd"]).expect_failure("is not the name or address");

    assert_eq!(host.call(&["network.connect", "127.0.0.1", "53"]).local()["result"], true);
    let sockets = host.call(&["network.netstat"]).local();
    let listening = sockets.as_array().unwrap().iter().find(|socket| socket["state"] == "LISTEN").unwrap();
    assert_eq!([&listening["local-address"], &listening["remote-address"]], ["127.0.0.1:53", "0.0.0.0:*"]);
    assert!(listening["program"].as_str().unwrap().ends_with("/dnsmasq"));
    let connected = host.try_sh("exec 3<>/dev/tcp/127.0.0.1/53; zester-call --local --out=json network.active_tcp");
    assert!(connected.local().as_object().unwrap().values().any(|it| it["remote_port"] == 53), "{connected}");
    assert_eq!(host.call(&["network.ping", "127.0.0.1", "return_boolean=True"]).local(), true);
    assert_eq!(host.call(&["network.traceroute", "127.0.0.1"]).local()[0]["ip"], "127.0.0.1");
}

#[test]
fn functions_that_edit_say_what_they_did_and_are_reverted() {
    let host = TestHost::new();
    host.sh("ssh-keygen -qt ed25519 -N '' -f /srv/key; rm -rf /root/.ssh; printf '[a]\\nx = 1\\n[b]\\ny = 2\\n' >/srv/a.ini");
    let key = host.read("/srv/key.pub").split(' ').nth(1).unwrap().to_owned();
    let before = host.snapshot();
    let steps = [
        ("cron.set_job('root', 1, 2, '*', '*', '*', 'backup', identifier='b')", json!("new")),
        ("cron.set_job('root', 1, 2, '*', '*', '*', 'backup', identifier='b')", json!("present")),
        ("cron.set_special('root', '@daily', 'backup -v', identifier='b')", json!("updated")),
        ("cron.get_entry('root', 'b').spec", json!("@daily")),
        ("cron.rm_job('root', 'backup -v')", json!("absent")),
        ("cron.rm_special('root', 'backup -v', '@daily')", json!("removed")),
        ("cron.set_env('root', 'MAILTO', 'ops')", json!("new")),
        ("cron.rm_env('root', 'MAILTO')", json!("removed")),
        ("ssh.set_auth_key('root', key, 'ed25519')", json!("new")),
        ("ssh.check_key('root', key, 'ed25519', '', ['no-pty'])", json!("update")),
        ("ssh.set_auth_key_from_file('root', '/srv/key.pub')", json!("replace")),
        ("ssh.rm_auth_key('root', key)", json!("Key removed")),
        ("ssh.rm_auth_key_from_file('root', '/srv/key.pub')", json!("Key not present")),
        ("ssh.set_known_host('root', 'git', key=key, enc='ssh-ed25519').status", json!("updated")),
        ("ssh.check_known_host('root', 'git', key)", json!("exists")),
        ("ssh.rm_known_host('root', 'git').status", json!("removed")),
        ("ssh.check_known_host('root', 'git')", json!("add")),
        ("aliases.set_target('ops', 'root')", json!(true)),
        ("aliases.get_target('ops')", json!("root")),
        ("aliases.rm_alias('ops')", json!(true)),
        ("aliases.get_target('ops')", json!("")),
        ("ini.set_option('/srv/a.ini', {'a': {'z': 3}})", json!({"a": {"z": {"before": null, "after": "3"}}})),
        ("ini.remove_option('/srv/a.ini', 'a', 'x')", json!("1")),
        ("ini.remove_section('/srv/a.ini', 'b')", json!({"y": "2"})),
        ("ini.get_ini('/srv/a.ini')", json!({"a": {"z": "3"}})),
        ("timezone.set_zone('Asia/Tokyo')", json!(true)),
        ("timezone.zone_compare('Asia/Tokyo')", json!(true)),
        ("sysctl.persist('net.ipv4.ip_default_ttl', 64, '/srv/ttl.conf')", json!("Updated")),
        ("sysctl.show()['net.ipv4.ip_default_ttl']", json!("64")),
        ("hashutil.base64_decodefile('aGk=', '/srv/hi')", json!(true)),
        ("file.read('/srv/hi')", json!("hi")),
        (
            "sys.argspec('ps.kill_pid')['ps.kill_pid']",
            json!({"args": ["pid", "signal"], "defaults": [15], "varargs": null, "kwargs": null}),
        ),
    ];
    let calls: Vec<_> = steps.iter().map(|(call, _)| format!("salt.{call}")).collect();
    let template = format!("string={{% set key = '{key}' %}}{{{{ [{}] | tojson }}}}", calls.join(", "));
    let answers = host.call(&["slsutil.renderer", &template, "default_renderer=jinja|json"]).expect_success().local();
    for (at, (call, answer)) in steps.iter().enumerate() {
        assert_eq!(&answers[at], answer, "{call}");
    }
    host.revert().expect_changed();
    host.assert_is(&before);
}
