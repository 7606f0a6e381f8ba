use insta::assert_snapshot;
use zester_output::{Format, Options, render};
use zester_value::yaml;

const RETURNS: &str = r#"
web1: {os: Debian, cpus: 4, virtual: false, motd: "Grüße\nfrom web1", ipv4: [10.0.0.5], disks: [{sda: 80.5}], role: ~}
web2: true
"#;

const RUN: &str = r#"
web1:
  pkg_|-nginx_|-nginx_|-installed:
    {__run_num__: 0, result: true, comment: Already installed, changes: {}, start_time: '10:00:00.1', duration: 12.5}
  file_|-config_|-/etc/nginx.conf_|-managed:
    __run_num__: 1
    result: true
    comment: File updated
    changes: {diff: "-listen 80;\n+listen 81;\n"}
    warnings: [The mode is a number]
    start_time: '10:00:00.2'
    duration: 3.25
  user_|-ana_|-ana_|-present:
    {__run_num__: 2, result: ~, comment: Would be added, changes: {uid: 1500}, start_time: '10:00:00.3', duration: 1}
  service_|-nginx_|-nginx_|-running:
    {__run_num__: 3, result: false, comment: "Did not start\nPort in use", changes: {}, start_time: '10:00:00.4', duration: 1500}
web2: [No matching sls found for 'nginx' in env 'base']
"#;

const RECIPE: &str = r#"
local:
  mode: audit
  status: drift
  resources:
    - {id: tools, type: package, status: compliant}
    - {id: motd, type: file, status: drift, details: [{dimension: mode, observed: '0600', desired: '0644'}]}
"#;

fn shown(data: &str, format: Format, options: &Options) -> String {
    render(&yaml::load(data).unwrap(), format, options)
}

#[test]
fn data() {
    for name in ["nested", "json", "yaml", "txt", "newline_values_only", "raw"] {
        assert_snapshot!(name, shown(RETURNS, name.parse().unwrap(), &Options::default()));
    }
}

#[test]
fn state_runs() {
    for name in ["full", "terse", "mixed_id", "changes"] {
        let options = Options { state_output: name.parse().unwrap(), ..Options::default() };
        assert_snapshot!(format!("highstate_{name}"), shown(RUN, Format::Highstate, &options));
    }
}

#[test]
fn colour() {
    let options = Options { color: true, state_output: "terse".parse().unwrap(), ..Options::default() };
    assert_snapshot!(shown(RUN, Format::Highstate, &options).replace('\x1b', "␛"));
}

#[test]
fn recipe() {
    assert_snapshot!(shown(RECIPE, Format::Highstate, &Options::default()));
}

#[test]
fn a_step_that_stays_is_a_warning_in_every_style() {
    let reverted = "local: {cmd_|-make_|-make_|-run: {__run_num__: 0, result: true, changes: {}, not_revertible: true,
        comment: 'not revertible: the command', start_time: '10:00:00.1', duration: 1}}";
    let styles =
        ["full", "terse", "changes"].map(|name| Options { state_output: name.parse().unwrap(), ..Options::default() });
    assert_snapshot!(styles.map(|options| shown(reverted, Format::Highstate, &options)).join("\n"));
}

#[test]
fn runs() {
    let runs = "web1:
      - {id: '20260301221500000002', time: '2026-03-01T22:15:00Z', by: schedule converge, request: state.apply site,
         changed: 1, failed: 0, status: reverted, reverted_by: ana, reverted_at: '2026-03-01T22:40:00Z', not_revertible: 1,
         hold: 'set by ana at 2026-03-01T22:40:00Z'}
      - {id: '20260301090000000001', time: '2026-03-01T09:00:00Z', by: ana, request: user.present deploy,
         changed: 0, failed: 1, status: failed}";
    assert_snapshot!(shown(runs, Format::Runs, &Options::default()));
}

#[test]
fn audit() {
    let report = "web1: {status: DRIFT, states: [
        {id: nginx, name: nginx, function: pkg.installed, status: PASS},
        {id: ops, name: ana, function: user.present, status: DRIFT, dimensions: [
            {dimension: uid, status: PASS, observed: 1500, desired: 1500},
            {dimension: shell, status: DRIFT, observed: /bin/sh, desired: /bin/bash}]},
        {id: make, name: make, function: cmd.run, status: NOT_AUDITABLE, comment: A command is not run}]}";
    assert_snapshot!(shown(report, Format::Audit, &Options::default()));
}
