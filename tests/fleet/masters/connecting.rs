//! Reaching the database, and being turned away by it.

use super::{PASSWORD, Site, url};

const CERTIFICATES: &str = "cd /tmp
new() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $name.key -out $name.crt -subj /CN=$name \"$@\"; }
new authority; new stranger
new server -CA authority.crt -CAkey authority.key -addext subjectAltName=IP:127.0.0.11
new site -CA authority.crt -CAkey authority.key
chown postgres server.key";

impl Site {
    /// As `zester-key` finds it.
    fn try_url(&self, url: &str) -> Result<(), String> {
        self.point_at(0, url);
        let reply = self.master(0).run("zester-key", &["-L"]);
        assert!(!reply.says(&PASSWORD[..6]), "{reply}");
        if reply.status == 0 { Ok(()) } else { Err(reply.stderr) }
    }

    #[track_caller]
    fn assert_refuses(&self, url: &str, cause: &str) {
        let error = self.try_url(url).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }

    fn admit_only(&self, rule: &str) {
        self.database.sh(&format!("printf 'local all all peer\\n{rule}\\n' | tee /etc/postgresql/*/tests/pg_hba.conf"));
        self.postgres("restart");
    }
}

#[test]
fn each_failure_is_named_without_the_password_and_sslmode_means_what_it_does_to_libpq() {
    let (site, good) = (Site::prepare(""), url(0));
    for (url, cause) in [
        (good.replace("postgresql", "mysql"), "the setting `database` must have the form postgresql://"),
        (
            good.replace("5499", "5498"),
            "cannot use the database 127.0.0.11:5498/site: error connecting to server: Connection refused",
        ),
        (good.replace("%40", "%41"), "password authentication failed for user \"site\""),
        (good.replace("9/site", "9/other"), "database \"other\" does not exist"),
        (good.replace("9/site", "9/postgres"), "permission denied for database postgres"),
    ] {
        site.assert_refuses(&url, cause);
        let master = site.master(0).run("zester-master", &["-l", "debug"]).expect_failure(cause);
        assert!(!master.says(&PASSWORD[..6]), "{master}");
    }
    site.try_url(&good.replace("@127", "@127.0.0.13:5499,127")).unwrap();
    site.master(0).write("/etc/zester/password", format!("\u{feff}{PASSWORD}\r\n"));
    site.master(0).write("/etc/zester/master.d/password.conf", "database_password_file: password");
    site.try_url("postgresql://site@127.0.0.11:5499/site").unwrap();

    site.database.sh(CERTIFICATES);
    for name in ["authority.crt", "stranger.crt", "site.crt", "site.key"] {
        site.master(0).write(&format!("/tmp/{name}"), site.database.read(&format!("/tmp/{name}")));
    }
    site.sql("ALTER SYSTEM SET ssl = off");
    site.admit_only("host all all all scram-sha-256");
    site.assert_refuses(&format!("{good}?sslmode=require"), "server does not support TLS");
    for (name, value) in [
        ("", "on"),
        ("_cert_file", "/tmp/server.crt"),
        ("_key_file", "/tmp/server.key"),
        ("_ca_file", "/tmp/authority.crt"),
    ] {
        site.sql(&format!("ALTER SYSTEM SET ssl{name} = '{value}'"));
    }
    site.admit_only("hostssl all all all scram-sha-256");
    let (trusted, other_name) = ("sslrootcert=/tmp/authority.crt", url(1));
    for url in
        ["", "sslmode=allow", "sslmode=require&channel_binding=require", &format!("sslmode=verify-full&{trusted}")]
    {
        site.try_url(&format!("{good}?{url}")).unwrap();
    }
    site.try_url(&format!("{other_name}?sslmode=verify-ca&{trusted}")).unwrap();
    site.assert_refuses(&format!("{other_name}?sslmode=verify-full&{trusted}"), "IP address mismatch");
    for (query, cause) in [
        ("sslmode=disable", "no encryption"),
        ("sslmode=verify-ca", "needs an authority"),
        ("sslmode=verify-ca&sslrootcert=/tmp/none", "cannot use /tmp/none: No such file"),
        ("sslmode=require&sslrootcert=/tmp/stranger.crt", "certificate verify failed"),
        ("sslrootcert=system", "certificate verify failed"),
    ] {
        site.assert_refuses(&format!("{good}?{query}"), cause);
    }
    site.admit_only("hostssl all all all cert");
    site.assert_refuses(&good, "requires a valid client certificate");
    site.try_url(&format!("{good}?sslcert=/tmp/site.crt&sslkey=/tmp/site.key")).unwrap();
    site.admit_only("hostnossl all all all scram-sha-256");
    site.try_url(&good).unwrap();

    site.sql("UPDATE zester.schema_version SET version = 99");
    site.assert_refuses(&good, "its schema has version 99");
    site.master(0).run("zester-master", &[]).expect_failure("its schema has version 99");
}
