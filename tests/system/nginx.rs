use zester_testhost::TestHost;

use crate::support::{assert_says, offer_servers};

const SITE: &str = r#"
nginx:
  pkg.installed: []
  service.running:
    - enable: true
    - watch:
      - file: site

site:
  file.managed:
    - name: /etc/nginx/conf.d/site.conf
    - contents: "server { listen 8080; {{ pillar.directive }} }"
    - require:
      - pkg: nginx
"#;

#[test]
fn nginx_is_installed_and_keeps_serving_through_a_bad_configuration() {
    let host = TestHost::booted();
    offer_servers(&host);
    // The machine may have an nginx of its own.
    host.sh("dpkg --purge --force-depends nginx nginx-core nginx-common 2>/dev/null");
    let page = || host.sh("curl --silent --show-error 127.0.0.1:8080");

    host.pillar("directive: return 200 first;");
    host.apply(SITE).expect_changed();
    assert_eq!(page(), "first");
    host.apply(SITE).expect_unchanged();
    let installed = host.call(&["state.runs"]).local()[0]["id"].as_str().unwrap().to_owned();

    host.pillar("directive: no_such_directive;");
    let failed = host.apply_with(SITE, &["revert_on_fail=True"]).expect_failure("Job for nginx.service failed");
    assert_says(&failed, "Restarted service nginx");
    assert_eq!(page(), "first");

    host.call(&["state.revert", &installed]).expect_changed();
    assert!(!host.exists("/usr/sbin/nginx") && host.try_sh("curl 127.0.0.1:8080").status != 0);
}
