//! Packages, against real apt.

use zester_testhost::debs::apt_host;

use crate::*;

#[test]
fn a_package_is_removed_without_a_purge_and_a_half_configured_one_is_refused() {
    let host = apt_host("deb jq 1; deb half 1");
    host.sh("dpkg -i /srv/repo/jq_1.deb");
    assert_eq!(
        host.save("id: a, type: package, with: {name: jq, state: absent}").verb("apply", 0).outcomes(),
        [CHANGED]
    );
    assert_eq!(host.sh("dpkg-query -W -f '${db:Status-Status}' jq"), "config-files");
    host.sh("dpkg --unpack /srv/repo/half_1.deb");
    host.refuses("id: a, type: package, with: {name: half, state: present}", "half installed");
}

#[test]
fn a_package_s_env_reaches_its_scripts() {
    let host = apt_host(
        "mkdir -p /tmp/jq/DEBIAN; cd /tmp/jq/DEBIAN
        printf '#!/bin/sh\\necho $NOTE >>/run/notes\\n' | tee postinst >prerm; chmod +x postinst prerm; deb jq 1",
    );
    host.sh("apt-get update");
    for state in ["present", "absent"] {
        host.save(&format!("id: a, type: package, with: {{name: jq, state: {state}, env: {{NOTE: {state}}}}}"));
        host.verb("apply", 0);
    }
    assert_eq!(host.read("/run/notes"), "present\nabsent\n");
}
