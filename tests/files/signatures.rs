use zester_testhost::TestHost;

use crate::{assert_refused, host_with, sls};

/// `/t/keys` has the keys `ana` and `bo`. Ana has signed `/t/app`, `/t/app.tar` and, inline, their hashes.
fn host() -> (TestHost, [String; 2]) {
    let host = host_with(
        "mkdir -m 700 keys; export GNUPGHOME=/t/keys; echo app >app; tar cf app.tar app; sha256sum app >sums
        for name in ana bo; do gpg -q --batch --passphrase '' --quick-gen-key $name@example.test ed25519; done
        for file in app app.tar; do gpg -u ana@ -ab $file; done; gpg -u ana@ --clearsign sums; gpgconf --kill all
        echo evil >evil; { sha256sum evil; cat sums.asc; } >padded.asc",
    );
    let keys = ["ana", "bo"].map(|name| {
        host.sh(&format!("gpg --homedir /t/keys --with-colons -k {name}@ | awk -F: '$1 == \"fpr\" {{ print $10 }}'"))
    });
    (host, keys)
}

#[test]
fn a_source_is_used_only_with_the_signatures_that_are_asked_for() {
    let (host, [ana, bo]) = host();
    let signed = "gnupghome: /t/keys, signature: /t/app.asc";
    host.apply(&sls(&format!(
        "/t/a file.managed source: /t/app, {signed}, signed_by_any: ['{bo}', '{ana}']
        /t/b file.managed source: /t/app, source_hash: /t/sums.asc, source_hash_sig: true, gnupghome: /t/keys
        /t/c archive.extracted source: /t/app.tar, signature: /t/app.tar.asc, gnupghome: /t/keys, enforce_toplevel: false"
    )))
    .expect_changed();
    assert_eq!(host.sh("cat /t/a /t/b /t/c/app | xargs"), "app app app");
    assert_refused(
        &host,
        &[
            (&format!("/t/d file.managed source: /t/evil, {signed}"), "BAD signature"),
            (
                &format!("/t/e file.managed source: /t/app, {signed}, signed_by_all: ['{ana}', '{bo}']"),
                "no good signature by",
            ),
            (&format!("/t/f archive.extracted source: /t/app.tar, {signed}"), "could not be verified"),
            ("/t/g file.managed source: /t/app, signature: true, gnupghome: /t/keys", "could not be verified"),
            (
                "/t/h file.managed source: /t/evil, source_hash: /t/padded.asc, source_hash_sig: true, gnupghome: /t/keys",
                "Unable to manage",
            ),
            (&format!("/t/i file.managed source: /t/app, signed_by_any: '{ana}'"), "need 'signature'"),
        ],
    );
}

#[test]
fn bare_signatures_of_each_kind_of_key_are_checked() {
    let host = host_with(
        "echo app >app; echo evil >evil
        openssl genpkey -quiet -algorithm RSA -out rsa; openssl genpkey -algorithm ED25519 -out ed
        openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out ec
        for key in rsa ed ec; do openssl pkey -in $key -pubout -out $key.pub; done
        openssl dgst -sha256 -sign rsa -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:20 -out rsa.sig app
        openssl dgst -sha256 -sign ec app | base64 >ec.sig; openssl pkeyutl -sign -rawin -inkey ed -in app -out ed.sig",
    );
    let state = |name: &str, source: &str, rest: &str| {
        format!("/t/{name} file.managed source: /t/{source}, sig_backend: asymmetric, {rest}")
    };
    let all = "signature: [/t/rsa.sig, /t/ec.sig, /t/ed.sig], signed_by_all: [/t/ed.pub, /t/ec.pub, /t/rsa.pub]";
    host.apply(&sls(&state("a", "app", all))).expect_changed();
    assert_eq!(host.read("/t/a"), "app\n");
    assert_refused(
        &host,
        &[
            (&state("b", "evil", &all.replace("_all", "_any")), "no key in signed_by_any"),
            (&state("c", "app", &all.replace("/t/rsa.sig, ", "")), "not every key"),
            (&state("d", "app", "signature: /t/ec.sig, signed_by_all: []"), "could not be verified"),
            (&state("e", "app", "signature: /t/ec.sig"), "needs a detached signature, and"),
            (&state("f", "app", "signature: /t/ec.sig, signed_by_any: /t/app"), "neither a public key"),
        ],
    );
}
