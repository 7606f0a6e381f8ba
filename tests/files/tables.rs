use crate::{assert_refused, host_with, sls};

#[test]
fn hosts_are_added_moved_and_removed() {
    let host =
        host_with(r"printf '127.0.0.1 localhost\n# lan\n10.0.0.1 db old\n10.0.0.2 mail\n10.0.0.3 x\n' >/etc/hosts");
    let states = sls("
        old host.absent ip: 10.0.0.1
        mail host.present ip: 10.0.0.9, clean: true, comment: moved
        10.0.0.3 host.only hostnames: [a, b]");
    host.round_trip(&states, |host| {
        let wanted = "127.0.0.1\t\tlocalhost\n# lan\n10.0.0.1\t\tdb\n10.0.0.3\t\ta b\n10.0.0.9\t\tmail\t\t# moved\n";
        assert_eq!(host.read("/etc/hosts"), wanted);
        assert_eq!(host.call(&["hosts.get_ip", "mail"]).local(), "10.0.0.9");
    });
    assert_refused(&host, &[("x host.present ip: 10.0.0.256", "Invalid IP Address")]);
}

#[test]
fn aliases_keep_comments_and_continued_lines() {
    let host = host_with(r"printf '# mail\nteam: a,\n  b\nwww: root # web\nold: x,\n  y\n' >/etc/aliases");
    host.round_trip(&sls("www alias.present target: [ana, bo]\nold alias.absent"), |host| {
        assert_eq!(host.read("/etc/aliases"), "# mail\nteam: a,\n  b\nwww: ana, bo # web\n");
        assert_eq!(host.call(&["aliases.get_target", "team"]).local(), "a, b");
    });
}

#[test]
fn ini_edits_keep_comments_and_repeated_keys() {
    let host = host_with(r"printf '[a]\n; note\n#port = 1\nrun=x\nrun=y\nold=1\n[gone]\nk=v\n' >f");
    let states = sls("
        a ini.options_present name: /t/f, sections: {top: 1, a: {port: 2}, b: {k: v}}
        b ini.options_absent name: /t/f, sections: {a: [old]}
        c ini.sections_absent name: /t/f, sections: [gone]
        d ini.sections_present name: /t/f, sections: [c]");
    host.round_trip(&states, |host| {
        assert_eq!(host.read("/t/f"), "top = 1\n\n[a]\n; note\nport = 2\nrun = x\nrun = y\n\n[b]\nk = v\n\n[c]\n");
    });
}

#[test]
fn an_ini_file_that_needs_no_change_keeps_its_layout() {
    let host = host_with(r"printf '[a]\nk=v\nother=1' >f");
    host.apply(&sls("/t/f ini.options_present sections: {a: {k: v}}")).expect_unchanged();
    assert_eq!(host.read("/t/f"), "[a]\nk=v\nother=1");
    let strict = sls("/t/f ini.options_present sections: {a: {k: v}}, strict: true");
    host.round_trip(&strict, |host| assert_eq!(host.read("/t/f"), "[a]\nk = v\n"));
}
