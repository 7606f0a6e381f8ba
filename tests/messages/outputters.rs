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
