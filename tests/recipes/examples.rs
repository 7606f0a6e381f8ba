//! The examples of Sinter's reference, and the project's own.

use zester_testhost::debs::apt_host;
use zester_testhost::{TestHost, project};

use crate::*;

const TOOLS: &str = r#"version: 1
resources:
  - id: tool
    type: package
    with:
      name: "{{ item }}"
      state: present
    loop: [jq, curl]
"#;

const ACCOUNT: &str = r#"version: 1
resources:
- id: app_group
  type: group
  with:
    name: app
    gid: 990
    system: true

- id: app_user
  type: user
  depends_on: [app_group]
  with:
    name: app
    uid: 990
    group: app
    groups: [systemd-journal]
    shell: /usr/sbin/nologin
    home: /var/lib/app
    system: true

- id: app_state
  type: directory
  depends_on: [app_user]
  with:
    path: /var/lib/app
    owner: app
    group: app
    mode: "0750"
"#;

const PASSWORD: &str = "version: 1
resources:
- id: app_user
  type: user
  with:
    name: app
    password_hash: { secret: secrets/app-password-hash.age }
";

#[test]
fn the_loop_of_packages_is_installed_addressed_by_instance_and_reverted() {
    let host = apt_host("deb jq 1; deb curl 1");
    let installed = || host.sh("dpkg-query -W -f '${db:Status-Abbrev}${Package}\\n' | sed -n 's/^ii //p' | xargs");
    host.sh("apt-get update");
    host.write(
        RECIPE,
        format!("{TOOLS}  - {{id: late, type: file, depends_on: [\"tool[0]\"], with: {{path: /srv/a}}}}"),
    );
    assert_eq!(drift(&host.verb("audit", 7).resources()[0]), "state");
    assert_eq!(host.verb("apply", 0).column("id"), ["tool[0]", "tool[1]", "late"]);
    assert_eq!(installed(), "curl dpkg jq");
    assert_eq!(host.verb("apply", 0).outcomes(), [UNCHANGED; 3]);
    host.revert().expect_success();
    assert_eq!(installed(), "dpkg");
}

#[test]
fn the_group_its_user_and_their_directory_are_made() {
    let host = TestHost::new();
    host.sh("sed -i '/^[^:]*:[^:]*:990:/d' /etc/passwd /etc/group; groupadd -f systemd-journal");
    assert_eq!(host.write(RECIPE, ACCOUNT).verb("plan", 0).outcomes(), [FORESEEN, UNKNOWN, UNKNOWN]);
    host.cycle(|host| {
        assert_eq!(host.sh("getent passwd app"), "app:x:990:990::/var/lib/app:/usr/sbin/nologin");
        assert_eq!([host.sh("id -Gn app"), host.access("/var/lib/app")], ["app systemd-journal", "750 app:app"]);
    });
}

#[test]
fn the_password_hash_is_set_from_its_secret() {
    let host = TestHost::new();
    host.seal("secrets/app-password-hash.age", &format!("{}\n", password_hash()));
    host.write(RECIPE, PASSWORD).cycle(|host| assert_eq!(host.sh("getent shadow app | cut -d: -f2"), password_hash()));
}

#[test]
fn the_project_s_example_runs_a_service() {
    let host = TestHost::booted();
    for name in ["beacon.yaml", "beacon.service"] {
        host.write(&format!("/srv/salt/{name}"), std::fs::read(project().join("states/recipes").join(name)).unwrap());
    }
    host.write("/etc/systemd/system/multi-user.target.wants/.keep", "")
        .sh(&format!("mv /srv/salt/beacon.yaml {RECIPE}"));
    host.cycle(|host| {
        assert_eq!(host.sh("ps -o user= $(systemctl show -P MainPID beacon)"), "beacon");
        assert_eq!(host.read("/etc/beacon/message"), format!("Greetings from {}\n", host.sh("hostname")));
    });
}

#[test]
fn the_example_in_the_manual_can_be_planned() {
    let manual = std::fs::read_to_string(project().join("docs/recipes.md")).unwrap();
    let example = manual.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    assert_eq!(
        TestHost::new().write(RECIPE, example).verb("plan", 0).outcomes(),
        [FORESEEN, FORESEEN, UNKNOWN, UNKNOWN]
    );
}
