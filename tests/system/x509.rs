use zester_testhost::{TestHost, json};

const AUTHORITY: &str = "
/srv/pki/ca.key:
  x509.private_key_managed: [algo: ec, passphrase: sesame-of-ca, makedirs: true]
/srv/pki/ca.crt:
  x509.certificate_managed:
    - signing_private_key: /srv/pki/ca.key
    - signing_private_key_passphrase: sesame-of-ca
    - subject: CN=Root,O=Caf\u{e9}\\, Ltd,C=DE
    - basicConstraints: critical CA:true
    - keyUsage: critical cRLSign, keyCertSign
    - subjectKeyIdentifier: hash
    - subjectAltName: DNS:ca.example.test
    - nameConstraints: {permitted: ['DNS:example.test', 'IP:192.0.2.0/24']}
    - not_after: '2060-01-01 00:00:00'
/srv/pki/web.key: x509.private_key_managed
/srv/pki/web.csr:
  x509.csr_managed:
    - private_key: /srv/pki/web.key
    - subjectAltName: ['DNS:*.example.test', 'DNS:b\u{fc}cher.example.test', {ip: 192.0.2.7}]
    - basicConstraints: CA:true
/srv/pki/web.crt:
  x509.certificate_managed:
    - csr: /srv/pki/web.csr
    - signing_policy: web
    - commonName: web.example.test
    - O: Ignored
    - serial_number: 'C0:FF:EE'
    - append_certs: /srv/pki/ca.crt
/srv/pki/ca.crl:
  x509.crl_managed:
    - signing_private_key: /srv/pki/ca.key
    - signing_private_key_passphrase: sesame-of-ca
    - signing_cert: /srv/pki/ca.crt
    - revoked: [{old: [certificate: /srv/pki/web.crt, reason: keyCompromise]}]
    - extensions: {cRLNumber: auto, authorityKeyIdentifier: keyid}
";

const POLICY: &str = "
x509_signing_policies:
  web:
    - signing_private_key: /srv/pki/ca.key
    - signing_private_key_passphrase: sesame-of-ca
    - signing_cert: /srv/pki/ca.crt
    - organizationName: Shop
    - basicConstraints: critical, CA:false
    - extendedKeyUsage: serverAuth
    - authorityKeyIdentifier: keyid,issuer:always
    - issuerAltName: issuer:copy
    - authorityInfoAccess: OCSP;URI:http://ca.example.test:8080/
    - crlDistributionPoints: [{fullname: 'URI:http://ca.example.test/ca.crl'}]
    - certificatePolicies: {1.2.3.4: ['http://ca.example.test/cps', {organization: Shop, noticeNumbers: [4], text: Hi}]}
    - copypath: /tmp
";

#[test]
fn an_authority_is_previewed_made_accepted_by_openssl_and_reverted() {
    let host = TestHost::new();
    host.pillar(POLICY);
    let applied = host.round_trip(AUTHORITY, |host| {
        let verify = "cd /srv/pki; openssl verify -purpose sslserver -verify_hostname a.example.test -CAfile ca.crt";
        host.sh(&format!("{verify} web.crt; openssl req -verify -noout -in web.csr; test -s /tmp/c0ffee.crt"));
        assert!(host.try_sh(&format!("{verify} -crl_check -CRLfile ca.crl web.crt")).says("certificate revoked"));
        let text = host.sh("cd /srv/pki; openssl x509 -text -in web.crt; openssl crl -text -in ca.crl");
        let expected = "O = Shop, CN = web.example.test|CA:FALSE|xn--bcher-kva.example.test|IP Address:192.0.2.7|\
            DNS:ca.example.test|OCSP - URI:http://ca.example.test:8080/|CPS: http|Number: 4|Text: Hi|Key Compromise";
        assert!(expected.split('|').all(|part| text.contains(part)), "{text}");
        assert_eq!(host.sh("stat -c %a /srv/pki/{ca,web}.key"), "400\n400");

        let read = host.call(&["x509.read_certificate", "/srv/pki/ca.crt"]).expect_success().local();
        assert_eq!(
            json!([read["subject_str"], read["not_after"]]),
            json!(["CN=Root,O=Café\\, Ltd,C=DE", "2060-01-01 00:00:00"])
        );
        assert_eq!(host.call(&["x509.verify_signature", "/srv/pki/web.crt", "/srv/pki/ca.crt"]).local(), true);
        assert_eq!(host.call(&["x509.verify_private_key", "/srv/pki/web.key", "/srv/pki/ca.crt"]).local(), false);
        // A key that would change is foreseen to change what is made from it.
        let renewed = host.preview(
            &AUTHORITY.replace("web.key: x509.private_key_managed", "web.key: {x509.private_key_managed: [new: true]}"),
        );
        assert!(
            renewed.state("/srv/pki/web.crt")["result"].is_null() && renewed.state("/srv/pki/ca.crt")["result"] == true
        );
    });
    assert!(!applied.says("sesame") && !applied.says("PRIVATE KEY"), "{applied}");
    assert!(!host.call(&["state.show_run"]).says("PRIVATE KEY"));
}

#[test]
fn what_openssl_made_is_kept_through_every_encoding() {
    let host = TestHost::new();
    host.sh(
        "cd /srv; openssl ecparam -name prime256v1 -genkey >key; chmod 400 key
        openssl req -x509 -new -key key -subj /CN=old -days 200 -config /dev/null -addext keyUsage=digitalSignature \
            -addext subjectKeyIdentifier=none -addext authorityKeyIdentifier=none -set_serial 77 | sed 's/$/\\r/' >crt",
    );
    let sls = |more: &str| {
        format!(
            "/srv/key: {{x509.private_key_managed: [algo: ec]}}\n\
        /srv/crt: {{x509.certificate_managed: [signing_private_key: /srv/key, CN: old, keyUsage: digitalSignature, {more}]}}"
        )
    };
    host.apply(&sls("")).expect_unchanged();
    for (more, unpack) in [
        ("encoding: der", "openssl x509 -inform der"),
        ("encoding: pkcs7_pem", "openssl pkcs7 -print_certs"),
        (
            "encoding: pkcs12, pkcs12_passphrase: word, pkcs12_friendlyname: me",
            "openssl pkcs12 -nokeys -passin pass:word",
        ),
    ] {
        host.apply(&sls(more)).expect_changed();
        host.apply(&sls(more)).expect_unchanged();
        assert_eq!(host.sh(&format!("{unpack} -in /srv/crt | openssl x509 -noout -serial")), "serial=4D");
    }
    host.apply(&sls("")).expect_changed();
    assert_eq!(host.apply(&sls("days_remaining: 400")).state("/srv/crt")["changes"], json!({"expiration": true}));

    let before = host.snapshot();
    for (more, cause) in [
        ("C: Germany", "two letters"),
        ("subjectAltName: 'DNS:a b'", "not a domain name"),
        ("nsComment: x", "does not support"),
        ("signing_policy: lost", "signing policy 'lost'"),
        ("signing_cert: /srv/key, public_key: /srv/key", "/srv/key: Could not load the certificate"),
    ] {
        host.apply(&sls(more)).expect_failure(cause);
    }
    host.apply("/srv/crt: x509.private_key_managed").expect_failure("Pass overwrite");
    host.assert_is(&before);
    let text = host.read("/srv/crt");
    host.round_trip(&format!("/srv/copy: {{x509.pem_managed: [text: '{}']}}", text.replace('\n', " ")), |host| {
        assert_eq!(host.read("/srv/copy"), text);
    });
}
