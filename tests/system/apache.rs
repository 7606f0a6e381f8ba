use zester_testhost::TestHost;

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

const DATA: &str = "
/etc/apache2/conf-enabled/shop.conf:
  apache.configfile:
    - config:
      - Listen: 8081
      - VirtualHost:
          this: '*:8081'
          ServerAlias: [a.example.test, b.example.test]
          Directory: [{this: /srv/a, Require: all granted}, {this: /srv/b, Require: all denied}]
";

fn configuration_is_written_from_data(host: &TestHost) {
    host.round_trip(DATA, |host| {
        assert!(host.sh("apache2ctl -S; rm -rf /run/apache2 /run/lock/apache2").contains("*:8081"));
        assert!(host.read("/etc/apache2/conf-enabled/shop.conf").contains("<Directory /srv/b>\nRequire all denied\n"));
    });
}

fn password_files_are_kept(host: &TestHost) {
    host.sh("htpasswd -bc /srv/users ana old; htpasswd -b /srv/users bob b; htpasswd -b /srv/users b.b b");
    let sls = "ana: {webutil.user_exists: [password: ' new one', htpasswd_file: /srv/users, update: true, options: B]}
bob: {webutil.user_exists: [password: other, htpasswd_file: /srv/users]}
b.b: {webutil.user_absent: [htpasswd_file: /srv/users]}
-eve: {webutil.user_exists: [password: e, htpasswd_file: /srv/more, runas: www-data]}";
    host.round_trip(sls, |host| {
        host.sh("htpasswd -bv /srv/users ana ' new one'; htpasswd -bv /srv/users bob b; grep -q '^ana:.2y' /srv/users");
        assert_eq!(host.sh("cut -d: -f1 /srv/users /srv/more; stat -c %U /srv/more"), "ana\nbob\n-eve\nwww-data");
    });
    host.call(&["webutil.useradd", "/srv/users", "a:b", "word"]).expect_failure("colon");
}

#[test]
fn modules_sites_and_configuration_are_switched_and_switched_back() {
    let host = host_with("apache2");
    host.round_trip(SITE, |host| {
        let loaded = host.sh("apache2ctl -M; apache2ctl -S; rm -rf /run/apache2 /run/lock/apache2");
        assert!(["proxy_module", "shop.example.test"].iter().all(|it| loaded.contains(it)), "{loaded}");
        assert!(!loaded.contains("autoindex") && !loaded.contains("000-default"), "{loaded}");
    });
    assert_eq!(host.call(&["apache.a2enmod", "rewrite"]).local()["Status"], "Mod rewrite enabled");
    assert_eq!(host.call(&["apache.check_mod_enabled", "rewrite"]).local(), true);
    host.revert().expect_changed();
    assert_eq!(host.call(&["apache.check_mod_enabled", "rewrite"]).local(), false);
    configuration_is_written_from_data(&host);
    password_files_are_kept(&host);
    host.apply("missing: apache_site.enabled").expect_failure("does not exist");
    host.apply("filter: apache_module.disabled").expect_failure("deflate.load depends on it");
}
