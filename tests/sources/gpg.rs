//! The `gpg` renderer, with the real program.

use zester_testhost::{TestHost, json};

use crate::{ask, pillar, prepare, set};

#[test]
fn gpg_decrypts_wherever_salt_does_and_what_it_gives_is_a_secret() {
    let host = TestHost::new();
    let sealed = prepare(
        &host,
        r"keyring /etc/zester/gpgkeys; keyring /srv/other; echo hunter2 | seal /etc/zester/gpgkeys
          printf 'db:\n  password: hunter3' | seal /etc/zester/gpgkeys; echo hunter4 | seal /srv/other",
    );
    let [own, document, foreign] = sealed.lines().collect::<Vec<_>>()[..] else { unreachable!("{sealed}") };
    let block = |quoted: &str| quoted.trim_matches('"').replace("\\n", "\n");

    let indented = block(own).replace('\n', "\n  ");
    host.pillar(&format!(
        "#!jinja|yaml|gpg\na: [{{b: {own}}}]\nc: |\n  {indented}\nd: 'pre {}'",
        own.trim_matches('"').trim_end_matches("\\n")
    ));
    assert_eq!(pillar(&host, &[]), json!({"a": [{"b": "hunter2"}], "c": "hunter2", "d": "pre hunter2"}));
    let applied = host.apply("/srv/out: {file.managed: [contents_pillar: c]}").expect_changed();
    assert!(host.read("/srv/out") == "hunter2\n" && !applied.says("hunter2"), "{applied}");
    assert_eq!(ask(&host, &["pillar.get", "c"]), "<redacted>");

    host.pillar(&format!("#!gpg|yaml\nopen: 1\n{}", block(document)));
    assert_eq!(pillar(&host, &[]), json!({"open": 1, "db": {"password": "hunter3"}}));
    assert_eq!(ask(&host, &["pillar.get", "db:password"]), "<redacted>");

    host.pillar(&format!("a: {{b: {own}, c: {own}}}"));
    set(&host, "decrypt_pillar: ['a|b': gpg, absent]\ndecrypt_pillar_delimiter: '|'\ngpg_cache: true");
    assert_eq!(pillar(&host, &[]), json!({"a": {"b": "hunter2", "c": block(own)}}));
    set(&host, "decrypt_pillar: true").call(&["pillar.items"]).expect_failure("must list the keys");
    set(&host, "decrypt_pillar: [a: jinja]").call(&["pillar.items"]).expect_failure("not a valid decryption renderer");
    assert_eq!(pillar(set(&host, "ext_pillar: [gpg: {}]"), &[]), json!({"a": {"b": "hunter2", "c": "hunter2"}}));
    let given = format!("pillar={{c: {own}}}");
    set(&host, "")
        .apply_with("/srv/given: {file.managed: [contents_pillar: c]}", &[&given, "pillar_enc=gpg"])
        .expect_changed();
    assert_eq!(host.read("/srv/given"), "hunter2\n");

    host.pillar(&format!("#!yaml|gpg\na: {{b: {foreign}}}"));
    host.apply("a: test.nop")
        .expect_failure("the secret at 'a:b' cannot be decrypted: it is not encrypted to a secret key");
    assert_eq!(pillar(set(&host, "gpg_keydir: /srv/other"), &[]), json!({"a": {"b": "hunter4"}}));
    set(&host, "gpg_keydir: /srv/none").apply("a: test.nop").expect_failure("the keyring /srv/none does not exist");
    let kept = set(&host, "gpg_decrypt_must_succeed: false").call(&["pillar.get", "a:b"]).expect_success();
    assert!(kept.local() == block(foreign).trim_end() && kept.says("a secret stays encrypted"), "{kept}");
    host.pillar(&format!("# Secrets\n#!yaml|gpg\na: {own}"))
        .apply("a: test.nop")
        .expect_failure("only on the first line");
}
