use crate::{assert_refused, host_with, listing, sls};

#[test]
fn recursion_sets_owners_and_modes_and_never_follows_a_link_out() {
    let host = host_with("mkdir -p d/sub; touch d/sub/f outside; ln -s ../outside d/link");
    let states = sls("/t/d file.directory user: daemon, dir_mode: 750, file_mode: 600, recurse: [user, mode]");
    host.round_trip(&states, |host| {
        let wanted = "d 750 daemon, d/link>../outside, d/sub 750 daemon, d/sub/f 600 daemon, outside 644 root";
        assert_eq!(listing(host, "/t"), wanted);
    });
}

#[test]
fn cleaning_spares_what_is_required_or_excluded_at_any_depth() {
    let host = host_with("mkdir -p d/{deep,old,mine}; touch d/{site,deep/a.keep,deep/b,old/c,mine/any}");
    let states = sls("
        /t/d/site.conf file.managed
        /t/d/mine file.directory require_in: [file: /t/d]
        /t/d file.directory clean: true, exclude_pat: '*.keep', require: [file: /t/d/site.conf]");
    host.round_trip(&states, |host| {
        let wanted = "deep 755 root, deep/a.keep 644 root, mine 755 root, mine/any 644 root, site.conf 644 root";
        assert_eq!(listing(host, "/t/d"), wanted);
    });
}

#[test]
fn absent_removes_trees_pipes_and_links_but_not_what_links_lead_to() {
    let host = host_with("mkdir -p d/sub real; echo x | tee d/sub/f real/f; ln -s real link; mkfifo pipe");
    let states = sls("/t/d file.absent\n/t/link/ file.absent\n/t/pipe file.absent");
    host.round_trip(&states, |host| assert_eq!(listing(host, "/t"), "real 755 root, real/f 644 root"));
}

#[test]
fn a_hard_link_moves_to_its_target_and_replaces_a_lone_file_only_by_force() {
    let host = host_with("echo new >new; echo old >old; ln old moved; echo lone >lone; mkdir dir");
    let states = sls("
        /t/moved file.hardlink target: /t/new
        /t/lone file.hardlink target: /t/new, force: true
        /t/made/link file.hardlink target: /t/new, makedirs: true, user: daemon, dir_mode: 750");
    host.round_trip(&states, |host| {
        assert_eq!((&*host.sh("stat -c %h /t/new"), &*host.access("/t/made")), ("4", "750 daemon:daemon"));
    });
    host.apply(&sls("/t/lone file.hardlink target: /t/new")).expect_failure("File exists where");
    host.apply(&sls("/t/link file.hardlink target: /t/dir")).expect_failure("from directory");
}

#[test]
fn what_is_in_the_way_is_moved_or_forced_away() {
    let host = host_with("mkdir dir; touch dir/f file saved original; ln -s old link");
    let states = sls("
        /t/link file.symlink target: new
        /t/dir file.symlink target: new, force: true
        /t/saved file.symlink target: new, backupname: saved.old
        /t/file file.directory force: true
        /t/hard file.hardlink target: /t/original");
    host.round_trip(&states, |host| {
        let wanted =
            "dir>new, file 755 root, hard 644 root, link>new, original 644 root, saved.old 644 root, saved>new";
        assert_eq!(listing(host, "/t"), wanted);
        host.sh("test /t/hard -ef /t/original");
    });
}

#[test]
fn recurse_deploys_renders_and_cleans() {
    let host = host_with(
        "mkdir -p d/{top,stale} /srv/salt/src/{sub/in,empty}; touch d/sub d/stale/f; cd /srv/salt/src
         echo '{{ n }}' | tee top sub/in/f sub/g skipped.tmp; ln -s top link",
    );
    let states = sls("/t/d file.recurse source: salt://src, clean: true, keep_symlinks: true, include_empty: true, \
        template: jinja, context: {n: 7}, exclude_pat: '*.tmp', file_mode: 600, dir_mode: 700");
    host.round_trip(&states, |host| {
        let wanted =
            "empty 700 root, link>top, sub 700 root, sub/g 600 root, sub/in 700 root, sub/in/f 600 root, top 600 root";
        assert_eq!(listing(host, "/t/d"), wanted);
        assert_eq!(host.read("/t/d/sub/in/f"), "7\n");
    });
}

#[test]
fn recurse_deploys_the_other_files_when_one_fails() {
    let host = host_with("mkdir /srv/salt/src; cd /srv/salt/src; echo '{{ nothing }}' >bad; touch good");
    host.sh("ln -s /etc/shadow /srv/salt/src/out");
    let reply = host.apply(&sls("/t file.recurse source: salt://src, template: jinja"));
    reply.expect_failure("#### /t/bad ####").expect_failure("#### /t/out ####");
    assert_eq!(listing(&host, "/t"), "good 644 root");
}

#[test]
fn copies_and_moves_happen_once() {
    let host = host_with("mkdir tree taken; touch tree/f moved; chown -R daemon tree; chmod 4750 tree/f");
    let states = sls("
        /t/kept file.copy source: /t/tree, preserve: true
        /t/new/f file.copy source: /t/tree/f, makedirs: true
        /t/taken file.rename source: /t/moved, force: true");
    host.round_trip(&states, |host| {
        let wanted = "kept 755 daemon, kept/f 4750 daemon, new 750 root, new/f 750 root, taken 644 root, \
                      tree 755 daemon, tree/f 4750 daemon";
        assert_eq!(listing(host, "/t"), wanted);
    });
}

#[test]
fn touch_sets_times_and_a_revert_restores_them() {
    let host = host_with("touch -d @500 f");
    host.apply(&sls("/t/f file.touch mtime: 1000\n/t/a/new file.touch makedirs: true")).expect_changed();
    assert_eq!(host.sh("stat -c %Y /t/f; stat -c %s /t/a/new"), "1000\n0");
    host.revert().expect_success();
    assert_eq!(host.sh("stat -c %Y /t/f; ls /t"), "500\nf");
}

#[test]
fn force_never_destroys_the_source() {
    assert_refused(
        &host_with("mkdir d; echo x | tee f g d/f; ln -s g link"),
        &[
            ("/t/f file.copy source: /t/f, force: true", "is inside"),
            ("/t/g file.copy source: /t/link, force: true", "is inside"),
            ("/t/d file.rename source: /t/d/f, force: true", "is inside"),
            ("/t/d/f file.symlink target: x", "File exists where the symlink"),
            ("a file.directory name: /t/f", "exists and is a file"),
            ("b file.exists name: /t/none", "does not exist"),
            ("c file.missing name: /t/f", "exists"),
        ],
    );
}

#[test]
fn a_directory_without_a_parent_fails_and_says_what_was_not_made() {
    let host = host_with("");
    let reply = host.apply(&sls("/t/no/leaf file.directory")).expect_failure("No directory to create");
    assert_eq!(reply.state("/t/no/leaf")["changes"]["/t/no/leaf"]["directory"], "not created");
    assert!(!host.exists("/t/no"));
}

#[test]
fn recursing_over_nothing_makes_the_directory_and_sets_nothing_off() {
    let host = host_with("mkdir -p /srv/salt/hollow/inner");
    host.apply(&sls("/t/hollow file.recurse source: salt://hollow")).expect_unchanged();
    assert_eq!(listing(&host, "/t"), "hollow 755 root");
    host.revert().expect_success();
    assert!(!host.exists("/t/hollow"));
}

#[test]
fn a_final_slash_puts_a_file_inside_a_new_directory() {
    let host = host_with("echo 1 > one; echo 2 > two");
    let states = "/t/copies/ file.copy source: /t/one, makedirs: true
        /t/moved/ file.rename source: /t/two, makedirs: true";
    host.round_trip(&sls(states), |host| assert_eq!(host.sh("cat /t/copies/one /t/moved/two"), "1\n2"));
}

#[test]
fn absent_takes_the_arguments_of_managed_in_silence_but_warns_of_others() {
    let reply = host_with("").apply(&sls("/t/a file.absent contents: x, mode: 644\n/t/b file.absent exclude_pat: x"));
    assert_eq!(["/t/a", "/t/b"].map(|id| reply.state(id)["warnings"].is_null()), [true, false]);
}
