use zester_testhost::json;

use crate::{assert_refused, host_with, listing, sls};

const APP: &str =
    "mkdir -p src/app/bin; echo v1 >src/app/bin/run; chmod 750 src/app/bin/run; ln -s bin/run src/app/start";

#[test]
fn every_format_is_unpacked_once_and_reverted() {
    let host = host_with(&format!(
        "{APP}; cd src; for e in tar tgz tar.bz2 tar.xz; do tar -caf ../a.$e app; done; zip -qry ../a.zip app"
    ));
    let endings = ["tar", "tgz", "tar.bz2", "tar.xz", "zip"];
    let states =
        endings.map(|ending| sls(&format!("/t/{ending} archive.extracted source: /t/a.{ending}, user: daemon")));
    host.round_trip(&states.concat(), |host| {
        for ending in endings {
            let wanted = "app 755 daemon, app/bin 755 daemon, app/bin/run 750 daemon, app/start>bin/run";
            assert_eq!(listing(host, &format!("/t/{ending}")), wanted);
        }
    });
}

#[test]
fn members_are_merged_into_what_is_there() {
    let host =
        host_with(&format!("{APP}; tar -C src -cf a.tar app; mkdir -p d/bin; echo mine | tee d/bin/{{run,own}}"));
    let states = sls("/t/d archive.extracted source: /t/a.tar, options: --strip-components=1, enforce_toplevel: false");
    host.round_trip(&states, |host| assert_eq!(host.sh("cat /t/d/start /t/d/bin/own"), "v1\nmine"));
}

#[test]
fn a_new_hash_unpacks_again_and_a_revert_forgets_it() {
    let host = host_with(APP);
    let release = |version: &str| {
        host.sh(&format!("cd /t; echo {version} >src/app/bin/run; tar -C src -cf a.tar app; sha256sum a.tar >sums"))
    };
    let states = sls("/t/d archive.extracted source: /t/a.tar, source_hash: /t/sums, source_hash_update: true");
    release("v1");
    host.apply(&states).expect_changed();
    release("v2");
    for _ in 0..2 {
        host.round_trip(&states, |host| assert_eq!(host.read("/t/d/app/start"), "v2\n"));
    }
}

#[test]
fn no_member_leaves_the_target() {
    let host = host_with(
        r"mkdir -p outside d/planted src/app; ln -s /t/outside d/planted/app; echo x | tee src/app/f src/g; cd src
          ln -s /t/outside link; ln g hard; mknod null c 1 3
          tar -Pcf ../up.tar --transform 's,^g,app/../../outside/g,' g
          tar -Pcf ../absolute.tar --transform 's,^g,/t/outside/g,' g
          tar -cf ../through.tar --transform 's,^g,link/g,' link g
          tar -cf ../twice.tar --transform 's,^g,link,' link g
          tar -Pcf ../hard.tar --transform 's,^g,/etc/shadow,RS' g hard
          tar -cf ../device.tar null; tar -cf ../plain.tar app/f; (cd app; zip -q ../../up.zip ../g)
          head -c 99999 /dev/urandom >app/big; tar -cz app | head -c 50000 >../cut.tgz || true",
    );
    let cases = [
        ("up.tar", "would leave the target"),
        ("up.zip", "would leave the target"),
        ("absolute.tar", "would leave the target"),
        ("hard.tar", "would leave the target"),
        ("through.tar", "below a link"),
        ("twice.tar", "occurs twice"),
        ("device.tar", "is a device"),
        ("cut.tgz", "cannot read the archive"),
        ("plain.tar", "incorrect type"),
        ("plain.tar, source_hash: md5=00000000000000000000000000000000", "does not match"),
        ("plain.tar, options: --to-command=sh", "does not support '--to-command'"),
    ];
    let state = |(index, (source, _)): (usize, &(&str, &str))| {
        format!("s{index} archive.extracted name: /t/d/planted, enforce_toplevel: false, source: /t/{source}")
    };
    let lines: Vec<_> = cases.iter().enumerate().map(state).collect();
    assert_refused(&host, &lines.iter().zip(cases).map(|(line, (_, text))| (line.as_str(), text)).collect::<Vec<_>>());
}

#[test]
fn holes_padding_and_tars_options_are_understood() {
    let host = host_with(&format!(
        "{APP}; cd src; truncate -s 1M app/holes; echo end >>app/holes
         for v in 0.0 0.1 1.0; do tar -S --format=pax --sparse-version=$v -cf ../$v.tar app; done
         tar -S --format=gnu -cf ../gnu.tar app; (tar -cz app; head -c 999 /dev/zero) >../padded.tgz"
    ));
    let names = ["0.0.tar", "0.1.tar", "1.0.tar", "gnu.tar", "padded.tgz"];
    let options = "options: '--transform=s,^app,new, --exclude=start'";
    let states = names.map(|name| sls(&format!("/t/out/{name} archive.extracted source: /t/{name}, {options}")));
    host.round_trip(&states.concat(), |host| {
        for name in names {
            assert_eq!(host.sh(&format!("cd /t/out/{name}/new; cmp holes /t/src/app/holes; ls")), "bin\nholes");
        }
    });
}

#[test]
fn members_are_listed() {
    let host = host_with(&format!("{APP}; cd src; tar -czf ../a.tgz app; zip -qryP word ../a.zip app"));
    for archive in ["/t/a.tgz", "/t/a.zip"] {
        assert_eq!(
            host.call(&["archive.list", archive]).local(),
            json!(["app/", "app/bin/", "app/bin/run", "app/start"])
        );
        let verbose = json!({"dirs": ["bin/"], "files": ["bin/run"], "links": ["start"],
            "top_level_dirs": ["bin/"], "top_level_files": [], "top_level_links": ["start"]});
        assert_eq!(host.call(&["archive.list", archive, "verbose=true", "strip_components=1"]).local(), verbose);
    }
}
