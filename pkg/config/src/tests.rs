#![allow(clippy::disallowed_methods)]

use zester_value::dict;

use super::*;

fn load(files: &[(&str, &str)]) -> Result<MinionSettings, String> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("minion.d")).unwrap();
    for (name, text) in files {
        std::fs::write(dir.path().join(name), text).unwrap();
    }
    MinionSettings::load(Some(dir.path())).map_err(|error| error.to_string())
}

#[test]
fn drop_in_files_merge_with_each_other_and_override_the_main_file() {
    let settings = load(&[
        ("minion", "\u{feff}id: 42\r\ngrains: {lost: 1}\r\nown: é"),
        ("minion.d/a.conf", "grains: {rack: 1}"),
        ("minion.d/b.conf", "grains: {role: web}"),
        ("minion.d/c.conf.bak", "id: wrong"),
        ("grains", "role: db\nsite: north"),
    ])
    .unwrap();
    assert_eq!((settings.id.as_str(), settings.raw.get("own")), ("42", Some("é".into())));
    assert_eq!(settings.grains, dict! { "rack" => 1, "role" => "web", "site" => "north" });
    assert_eq!(settings.account_mode, None);
}

#[test]
fn a_remembered_id_is_used_when_none_is_set() {
    assert_eq!(load(&[("minion_id", "old.example\n")]).unwrap().id, "old.example");
}

#[test]
fn root_dir_prefixes_our_own_paths_but_not_the_roots() {
    let settings = load(&[("minion", "root_dir: /x\ncachedir: /c\nfile_roots: {base: [/s]}")]).unwrap();
    let paths = [&settings.pki_dir, &settings.cache_dir, &settings.journal_dir, &settings.file_roots[0].1[0]];
    assert_eq!(
        paths.map(|path| path.to_str().unwrap()),
        ["/x/etc/zester/pki/minion", "/x/c", "/x/var/lib/zester/journal", "/s"]
    );
}

#[test]
fn masters_may_carry_a_port() {
    let settings = load(&[("minion", "master: [a, 'b:1', '::1', '[::2]:2']\nmaster_type: failover")]).unwrap();
    let masters: Vec<_> = settings.masters.iter().map(ToString::to_string).collect();
    assert_eq!(masters, ["a:4506", "b:1", "[::1]:4506", "[::2]:2"]);
}

#[test]
fn a_bad_setting_names_its_file_and_line() {
    for (text, wanted) in [
        ("id: a\nmaster_port: many", "minion, line 2: the setting `master_port` must be a whole number"),
        ("account_mode: loose", "must be zester, salt or strict"),
        ("sudo_user: ana", "would weaken security"),
        ("transport: tcp", "supports only zeromq"),
        ("include: minion", "circle"),
        ("a: 1\nb: [", "line"),
        ("just words", "found a string"),
    ] {
        let error = load(&[("minion", text)]).err().unwrap();
        assert!(error.contains(wanted), "{error}");
    }
    assert!(MinionSettings::load(Some("/nonexistent".as_ref())).is_err());
}

#[test]
fn a_file_that_never_ends_or_is_too_large_is_refused_by_name() {
    let huge = |path: &std::path::Path| std::fs::File::create(path).unwrap().set_len(MAX_FILE + 1).unwrap();
    let fifo = |path: &std::path::Path| nix::unistd::mkfifo(path, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let endless = |path: &std::path::Path| std::os::unix::fs::symlink("/dev/zero", path).unwrap();
    let kinds: [(fn(&std::path::Path), _); 3] =
        [(huge, "limit of 16 MiB"), (fifo, "not a regular file"), (endless, "not a regular file")];
    for name in ["minion", "minion.d/a.conf", "grains", "minion_id"] {
        for (make, wanted) in kinds {
            let dir = tempfile::tempdir().unwrap();
            std::fs::create_dir(dir.path().join("minion.d")).unwrap();
            make(&dir.path().join(name));
            let error = MinionSettings::load(Some(dir.path())).err().unwrap().to_string();
            assert!(error.contains(name) && error.contains(wanted), "{error}");
        }
    }
}

#[test]
fn unsaved_changes_of_format_1_hold_until_their_entry_is_edited() {
    let dir = tempfile::tempdir().unwrap();
    let main = format!("state_dir: {}/state\nbeacons: {{gone: [a: 1], edited: [a: 2]}}", dir.path().display());
    let unsaved = "zester unsaved 1\nnew: {was: null, now: [a: 3]}\ngone: {was: [a: 1], now: null}\nedited: {was: [a: 1], now: null}\n";
    std::fs::create_dir_all(dir.path().join("state/minion")).unwrap();
    std::fs::write(dir.path().join("minion"), main).unwrap();
    std::fs::write(dir.path().join("state/minion/beacons.unsaved"), unsaved).unwrap();
    let entries = crate::Table::Beacons.read(&MinionSettings::load(Some(dir.path())).unwrap()).unwrap();
    assert_eq!(zester_value::Value::from(entries.current()).to_string(), "{'edited': [{'a': 2}], 'new': [{'a': 3}]}");
}

#[test]
fn only_the_named_settings_are_passed_to_external_pillars() {
    let text = "pass_to_ext_pillars: ['site:rack', absent]\nsite: {rack: 7, door: code}";
    assert_eq!(load(&[("minion", text)]).unwrap().for_external_pillars, dict! { "site" => dict! { "rack" => 7 } });
}

#[test]
fn a_setting_without_effect_gets_one_warning() {
    let settings = load(&[("minion", "providers: {pkg: apt}\nengines: []\nmy_own: 1")]).unwrap();
    assert_eq!(settings.warnings.len(), 1);
    assert!(settings.warnings[0].ends_with("line 1: the setting `providers` is not supported and has no effect"));
}

#[test]
fn a_name_one_slip_from_a_setting_gets_a_suggestion_and_the_users_own_do_not() {
    let text = "file_root: {}\next_pilar: []\nfailhard: true\nusers: []\nmysql.host: db\npython_salt: shim";
    let warnings = load(&[("minion", text)]).unwrap().warnings;
    let [first, second] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(first.contains("line 1") && first.ends_with("did you mean `file_roots`?"), "{first}");
    assert!(second.ends_with("did you mean `ext_pillar`?"), "{second}");
}

#[test]
fn salt_modules_cannot_name_a_module_that_acts_on_the_engine() {
    assert!(load(&[("minion", "salt_modules: [iptables, environ]")]).err().unwrap().to_string().contains("environ"));
}
