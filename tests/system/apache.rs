use crate::support::host_with;

const SITE: &str = "
/etc/apache2/sites-available/shop.conf:
  file.managed:
    - contents: ['<VirtualHost *:8080>', ServerName shop.example.test, </VirtualHost>]
shop: apache_site.enabled
000-default.conf: apache_site.disabled
proxy_http: apache_module.enabled
autoindex: apache_module.disabled
security: apache_conf.disabled
";

#[test]
fn modules_sites_and_configuration_are_switched_and_switched_back() {
    let host = host_with("apache2");
    host.round_trip(SITE, |host| {
        let loaded = host.sh("apache2ctl -M; apache2ctl -S; rm -rf /run/apache2 /run/lock/apache2");
        assert!(["proxy_module", "shop.example.test"].iter().all(|it| loaded.contains(it)), "{loaded}");
        assert!(!loaded.contains("autoindex") && !loaded.contains("000-default"), "{loaded}");
    });
    host.apply("missing: apache_site.enabled").expect_failure("does not exist");
    host.apply("filter: apache_module.disabled").expect_failure("deflate.load depends on it");
}
