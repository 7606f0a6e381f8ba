use crate::{Files, assert_says, mapping, names};

#[track_caller]
fn assert_top(files: &Files, saltenv: Option<&str>, wanted: &str) {
    let selection = files.tree(|tree| tree.top(saltenv)).unwrap_or_else(|errors| panic!("{errors}"));
    assert_eq!(selection.to_value(), zester_value::Value::Dict(mapping(wanted)));
}

#[test]
fn every_matcher_picks_files() {
    let top = "
base:
  'web*': [glob]
  'db*': [never]
  'G@os:Debian and not db*': [compound]
  'os:Deb*': [match: grain, grain]
  'role:front': [match: pillar, pillar]
  'web\\d': [match: pcre, pcre]
  'a,web1': [match: list, list]
  '10.0.0.0/8': [match: ipcidr, ipcidr]
  webs: [match: nodegroup, nodegroup]
  '*': [dev: other, subfilter: {web1: [inner], db1: [never]}]";
    let files = Files::new(&[("top.sls", top)]).with_settings("nodegroups: {webs: 'L@web1,web2'}");
    assert_top(
        &files,
        None,
        "{base: [glob, compound, grain, pillar, pcre, list, ipcidr, nodegroup, inner], dev: [other]}",
    );
}

#[test]
fn the_merging_strategy_decides_which_top_file_speaks_for_an_environment() {
    let tops = [("top.sls", "base: {'*': [a]}\ndev: {'*': [b]}"), ("dev:top.sls", "dev: {'*': [c]}\nbase: {'*': [d]}")];
    for (strategy, wanted) in [
        ("merge", "{base: [a], dev: [b]}"),
        ("same", "{base: [a], dev: [c]}"),
        ("merge_all", "{base: [a, d], dev: [b, c]}"),
    ] {
        assert_top(&Files::new(&tops).with_settings(&format!("top_file_merging_strategy: {strategy}")), None, wanted);
    }
    assert_top(&Files::new(&tops), Some("dev"), "{dev: [c]}");
}

#[test]
fn a_top_file_may_be_a_template_with_includes_called_top_zy() {
    let files = Files::new(&[
        ("top.zy", "include: [more]\nbase: {'*': [{{ grains.os | lower }}]}"),
        ("more.sls", "base: {web1: ['extra*']}"),
        ("debian.sls", "a: test.nop"),
        ("extra1.sls", "b: test.nop"),
    ]);
    assert_eq!(names(&files.tree(|tree| tree.highstate(None)).unwrap().unwrap()), "a b");
}

#[test]
fn a_minion_that_nothing_targets_has_no_highstate() {
    assert!(Files::new(&[("top.sls", "base: {db: [a]}")]).tree(|tree| tree.highstate(None)).unwrap().is_none());
}

#[test]
fn faults_in_a_top_file_have_their_lines() {
    for (top, cause) in [
        ("base:\n  '*': a", "not formed as a list"),
        ("base:\n  '*': [match: gain, a]", "gain"),
        ("base:\n  '*': [absent]", "No matching sls found for 'absent'"),
    ] {
        let errors = Files::new(&[("top.sls", top)]).tree(|tree| tree.highstate(None)).unwrap_err();
        assert_says(&errors.to_string(), &[cause, "top.sls:2"]);
    }
}
