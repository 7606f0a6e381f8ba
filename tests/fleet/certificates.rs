//! One minion signs for another.

use zester_testhost::{Fleet, Vendor};

const POLICIES: &str = "
x509_signing_policies:
  web:
    - minions: '[cw]*'
    - signing_private_key: /srv/ca.key
    - signing_cert: /srv/ca.crt
    - O: Shop
    - copypath: /srv
    - basicConstraints: critical, CA:false
    - authorityKeyIdentifier: keyid,issuer:always
  db: {minions: 'db*', signing_private_key: /srv/ca.key, signing_cert: /srv/ca.crt}
  by_role: {minions: 'G@role:web', signing_private_key: /srv/ca.key, signing_cert: /srv/ca.crt}
  other_role: {minions: 'G@role:db', signing_private_key: /srv/ca.key, signing_cert: /srv/ca.crt}
";

fn certificate(more: &str) -> String {
    format!(
        "/srv/web.key: {{x509.private_key_managed: [algo: ec]}}
/srv/web.crt: {{x509.certificate_managed: [ca_server: ca, private_key: /srv/web.key, CN: web1, O: Mine, {more}]}}"
    )
}

#[test]
fn a_minion_gets_the_certificate_that_the_policy_of_another_allows() {
    let rules = "peer: {'.*': [x509.sign_remote_certificate]}\npeer_run: {ca: [match.compound_matches]}";
    let mut fleet = Fleet::new(Vendor::Zester, rules);
    fleet.add("ca", Vendor::Zester, POLICIES).sh(
        "cd /srv; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Root -keyout ca.key -out ca.crt",
    );
    fleet.add("web1", Vendor::Zester, "");
    fleet.form();
    let apply = |more: &str| {
        fleet.master.write("/srv/salt/case.sls", certificate(more));
        fleet.minion("web1").run("zester-call", &["--out=json", "state.apply", "case"])
    };
    apply("signing_policy: web").expect_changed();
    apply("signing_policy: web").expect_unchanged();
    let web = fleet.minion("web1").write("/srv/ca.crt", fleet.minion("ca").read("/srv/ca.crt"));
    let subject =
        web.sh("cd /srv; openssl verify -CAfile ca.crt web.crt >&2; openssl x509 -noout -subject -in web.crt");
    assert_eq!(subject, "subject=O = Shop, CN = web1");

    // A signing minion can ask itself, though its own run holds the lock.
    fleet.minion("ca").run("zester-call", &["--out=json", "state.apply", "case"]).expect_changed();
    assert_eq!(fleet.minion("ca").sh("ls /srv/????????*.crt | wc -l"), "2");

    apply("signing_policy: other_role").expect_failure("minion not permitted");
    apply("signing_policy: by_role").expect_changed();
    apply("signing_policy: db").expect_failure("minion not permitted");
    apply("signing_policy: by_role, days_remaining: 999, copypath: /srv").expect_failure("Only the signing policy");
}
