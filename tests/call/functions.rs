use zester_testhost::{Json, TestHost, json};

/// The value of a template expression, after `setup`.
fn evaluate(host: &TestHost, setup: &str, expression: &str) -> Json {
    host.write("/srv/salt/probe.jinja", format!("{setup}{{{{ {expression} | tojson }}}}"));
    host.call(&["slsutil.renderer", "salt://probe.jinja", "default_renderer=jinja|json"]).expect_success().local()
}

#[test]
fn filter_by_returns_the_tables_own_entry_unless_there_is_a_base() {
    let host = TestHost::new();
    let table = "{% set t = {'b': {'x': 0, 'z': 0}, 'Lin*': {'x': 1}} %}";
    let pick = |more| format!("[salt['grains.filter_by'](t, 'kernel', merge={{'y': 2}}{more}), t['Lin*']]");
    assert_eq!(evaluate(&host, table, &pick("")), json!([{"x": 1, "y": 2}, {"x": 1, "y": 2}]));
    assert_eq!(evaluate(&host, table, &pick(", base='b'")), json!([{"x": 1, "z": 0, "y": 2}, {"x": 1}]));
}

#[test]
fn defaults_merge_works_in_place_and_slsutil_merge_copies() {
    let setup = "{% set a, b, c = {'k': 1}, {'k': 1}, {'l': [1]} %}\
        {% do salt['defaults.merge'](a, c) %}{% do salt['slsutil.merge'](b, c) %}{% do c.l.append(2) %}";
    assert_eq!(evaluate(&TestHost::new(), setup, "[a, b]"), json!([{"k": 1, "l": [1, 2]}, {"k": 1}]));
}

#[test]
fn changing_what_pillar_get_returned_shows_in_later_calls_but_not_in_the_variable() {
    let host = TestHost::new();
    host.pillar("app: {ports: [80]}");
    let setup = "{% do salt['pillar.get']('app:ports').append(443) %}";
    assert_eq!(evaluate(&host, setup, "[salt['pillar.get']('app:ports'), pillar.app.ports]"), json!([[80, 443], [80]]));
}

#[test]
fn pillar_is_read_merged_overridden_and_hidden() {
    let host = TestHost::new();
    host.pillar("app: {port: 80, who: {{ grains.id }} }");
    assert_eq!(
        host.call(&["pillar.get", "app", "{port: 1, tls: no}", "merge=True"]).local(),
        json!({"port": 80, "tls": false, "who": "web1"})
    );
    assert_eq!(host.call(&["pillar.get", "app:nothing"]).local(), "");
    assert_eq!(host.call(&["pillar.items", "pillar={app: {port: 81}}"]).local()["app"]["port"], 81);
    assert_eq!(host.call(&["pillar.obfuscate"]).local(), json!({"app": {"port": "<int>", "who": "<str>"}}));
}

#[test]
fn config_get_prefers_settings_then_grains_then_pillar() {
    let host = TestHost::new();
    host.configure("a: {x: settings}\ngrains: {a: {x: grains, y: grains}, b: grains}")
        .pillar("{a: {z: pillar}, b: pillar}");
    let asked = "[salt['config.get']('a:x'), salt['config.get']('b'), salt['config.get']('a:z'), salt['config.get']('a', merge='recurse')]";
    assert_eq!(
        evaluate(&host, "", asked),
        json!(["settings", "grains", "pillar", {"z": "pillar", "x": "settings", "y": "grains"}])
    );
}

#[test]
fn matchers_see_id_grains_and_pillar() {
    let host = TestHost::new();
    host.pillar("role: db");
    let asked = "[salt['match.compound']('web* and I@role:db and G@kernel:Linux'), salt['match.glob']('db*'), \
        salt['match.filter_by']({'db*': 1, 'web*': 2})]";
    assert_eq!(evaluate(&host, "", asked), json!([true, false, 2]));
}

#[test]
fn grains_agree_with_the_systems_own_tools() {
    let host = TestHost::new();
    let grains = host.call(&["grains.items"]).local();
    for (grain, command) in
        [("kernelrelease", "uname -r"), ("fqdn", "hostname -f"), ("osarch", "dpkg --print-architecture")]
    {
        assert_eq!(grains[grain], host.sh(command), "{grain}");
    }
    assert_eq!((&grains["ipv4"], &grains["saltversioninfo"]), (&json!(["127.0.0.1"]), &json!([3008, 4])));
}

#[test]
fn only_a_grain_that_is_a_name_asks_dns() {
    let host = TestHost::new();
    host.sh("hostname unlisted");
    let asks = |grain| {
        host.sh(&format!("strace -fe connect zester-call --local grains.get {grain} 2>&1")).contains("htons(53)")
    };
    assert_eq!((asks("os_family"), asks("fqdn")), (false, true));
}

#[test]
fn addresses_are_listed_and_judged() {
    let host = TestHost::new();
    host.sh("ip address add 192.0.2.7/24 dev lo");
    let asked = "[salt.network.ip_addrs(), salt.network.subnets(), salt.network.calc_net('10.1.2.3', '255.255.0.0')]";
    assert_eq!(evaluate(&host, "", asked), json!([["192.0.2.7"], ["192.0.2.0/24"], "10.1.0.0/16"]));
    assert_eq!(host.call(&["network.interfaces"]).local()["lo"]["inet"][1]["netmask"], "255.255.255.0");
}

#[test]
fn disk_usage_agrees_with_df_and_uptime_with_the_kernel() {
    let host = TestHost::new();
    host.sh("mount -t tmpfs -o size=4m small /mnt; head -c 1M /dev/zero > /mnt/file");
    let usage =
        json!({"filesystem": "small", "1K-blocks": "4096", "used": "1024", "available": "3072", "capacity": "25%"});
    assert_eq!(host.call(&["disk.usage"]).local()["/mnt"], usage);
    let kernels = || host.sh("cut -d. -f1 /proc/uptime").parse::<u64>().unwrap();
    let (before, ours) = (kernels(), host.call(&["status.uptime"]).local()["seconds"].as_u64().unwrap());
    assert!((before..=kernels()).contains(&ours));
}

#[test]
fn files_are_listed_and_copied_from_the_tree() {
    let host = TestHost::new();
    host.write("/srv/salt/web/init.sls", "").write("/srv/salt/web/motd", "{{ greeting }} {{ grains.id }}");
    assert_eq!(host.call(&["cp.list_states"]).local(), json!(["web"]));
    assert_eq!(host.call(&["cp.get_file_str", "salt://../../etc/passwd"]).local(), false);
    host.call(&["cp.get_template", "salt://web/motd", "/opt/motd", "greeting=hello"]).expect_success();
    assert_eq!(host.read("/opt/motd"), "hello web1");
    assert_eq!(host.call(&["cp.get_dir", "salt://web", "/opt"]).local(), json!(["/opt/web/init.sls", "/opt/web/motd"]));
}

#[test]
fn documentation_comes_from_the_declarations() {
    let host = TestHost::new();
    let doc = host.call(&["sys.doc", "cron.present"]).local()["cron.present"].to_string();
    assert!(doc.contains("minute (a string; default `*`) The minute field."), "{doc}");
    assert_eq!(host.call(&["sys.list_state_functions", "group"]).local(), json!(["group.absent", "group.present"]));
}

#[test]
fn the_time_is_that_of_the_hosts_clock() {
    let host = TestHost::new();
    let before: u64 = host.sh("date +%s").parse().unwrap();
    let ours: u64 = host.call(&["status.time", "%s"]).local().as_str().unwrap().parse().unwrap();
    assert!((before..=host.sh("date +%s").parse().unwrap()).contains(&ours));
}

#[test]
fn serialize_passes_options_to_the_serializer() {
    let host = TestHost::new();
    for (arguments, text) in [
        ("'yaml', {'b': 'é', 'a': [1]}", "a: [1]\nb: \"\\xE9\""),
        ("'yaml', {'b': 'é', 'a': [1]}, default_flow_style=False, allow_unicode=True", "a:\n- 1\nb: é"),
        ("'yaml', 'bare'", "bare"),
        ("'json', {'b': 'é', 'a': 1}", "{\"b\": \"é\", \"a\": 1}"),
        ("'json', {'b': 'é'}, ensure_ascii=True, separators=(',', ':')", "{\"b\":\"\\u00e9\"}"),
        ("'configparser', {'b': {'c': 1}}", "[b]\nc = 1\n\n"),
    ] {
        assert_eq!(evaluate(&host, "", &format!("salt.slsutil.serialize({arguments})")), text);
    }
}

#[test]
fn loose_arguments_that_salt_takes_do_not_stop_a_template() {
    let host = TestHost::new();
    host.pillar("app: {port: 80}");
    for (call, wanted) in [
        ("pillar.get('app', {'tls': 1}, merge='recurse')", json!({"tls": 1, "port": 80})),
        ("user.info(None)", json!({})),
        ("match.compound('')", json!(false)),
        ("network.ip_addrs(cidr='', include_loopback=True)", json!(["127.0.0.1"])),
        ("network.in_subnet(['192.0.2.0/24', '2001:db8::/32'])", json!(false)),
        ("network.interface_ip('eth9')", json!("Interface \"eth9\" not in available interfaces: \"lo\"")),
        ("config.get('user')", json!("root")),
    ] {
        assert_eq!(evaluate(&host, "", &format!("salt.{call}")), wanted, "{call}");
    }
}

#[test]
fn small_helpers_answer_as_salt_does() {
    let host = TestHost::new();
    host.write("/srv/salt/app/a.txt", "").write("/etc/zester/pki/master/minions/db1", "");
    for (call, wanted) in [
        ("random.seed(60, 'x')", json!(40)),
        ("random.rand_int(1, 100, 5)", json!(80)),
        ("random.str_encode('a')", json!("YQ==")),
        ("hashutil.base64_encodestring('a' * 70).splitlines() | map('length') | list", json!([76, 20])),
        ("network.is_private('198.18.0.1')", json!(true)),
        ("network.reverse_ip('10.1.2.3')", json!("3.2.1.10.in-addr.arpa")),
        ("network.ip_networks(include_loopback=True)", json!(["127.0.0.0/8"])),
        ("network.convert_cidr('10.1.2.0/23').values() | list", json!(["10.1.2.0", "255.255.254.0", "10.1.3.255"])),
        ("file.path_exists_glob('/etc/pass*')", json!(true)),
        ("environ.item(['NO_SUCH'], 1)", json!({"NO_SUCH": 1})),
        ("cp.cache_dir('salt://app')", json!(["/srv/salt/app/a.txt"])),
        ("cp.is_cached('salt://app/a.txt')", json!("/srv/salt/app/a.txt")),
        ("cp.is_cached('https://example.test/never')", json!("")),
        ("minion.list().minions", json!(["db1"])),
        ("cmd.retcode(grains.pythonexecutable ~ ' -V')", json!(0)),
    ] {
        assert_eq!(evaluate(&host, "", &format!("salt.{call}")), wanted, "{call}");
    }
}

#[test]
fn a_zones_serial_starts_from_the_date_and_only_grows() {
    let host = TestHost::new();
    let serial = |more: &[&str]| host.call(&[&["dnsutil.serial", "example.test"], more].concat()).local();
    let exists = || host.call(&["state.single", "grains.exists", "dnsserial_example.test"]);
    exists().expect_failure("Grain does not exist");
    assert!(serial(&["update=True"]).as_str().is_some_and(|first| first.len() == 10 && first.ends_with("01")));
    exists().expect_success();
    host.call(&["grains.setval", "dnsserial_example.test", "3000010199"]).expect_success();
    assert_eq!([serial(&["update=True"]), serial(&[])], ["3000010200", "3000010200"]);
}
