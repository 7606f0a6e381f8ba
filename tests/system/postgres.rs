use zester_testhost::{TestHost, json};

use zester_testhost::debs::start_postgres;

/// A server of its own, whose port is in the pillar. Over TCP it asks for a password.
pub fn server() -> TestHost {
    let host = TestHost::new();
    start_postgres(&host);
    host.pillar("postgres.port: 5499");
    host
}

#[test]
fn roles_and_databases_are_made_listed_and_removed() {
    let host = server();
    let call = |args: &[&str]| host.call(args).expect_success().local();
    let odd = r#"o'dd "é\ :PORT; x"#;

    call(&["postgres.user_create", "staff", "login=False"]);
    call(&["postgres.user_create", odd, "createdb=True", "connlimit=3", "groups=staff", "valid_until=2999-01-01"]);
    let role = call(&["postgres.role_get", odd]);
    let seen = ["can login", "can create databases", "superuser", "connections", "groups", "expiry time"];
    assert_eq!(json!(seen.map(|key| &role[key])), json!([true, true, false, 3, ["staff"], "2999-01-01T00:00:00"]));
    assert_eq!(call(&["postgres.user_list"])["staff"]["can login"], false);

    call(&[
        "postgres.db_create",
        odd,
        "owner=staff",
        "encoding=LATIN1",
        "lc_collate=C",
        "lc_ctype=C",
        "template=template0",
    ]);
    let database = &call(&["postgres.db_list"])[odd];
    assert_eq!(json!([database["Owner"], database["Encoding"]]), json!(["staff", "LATIN1"]));
    assert_eq!(
        json!([call(&["postgres.db_exists", odd]), call(&["postgres.db_exists", "other"])]),
        json!([true, false])
    );

    host.call(&["postgres.user_remove", "staff"]).expect_failure("some objects depend on it");
    host.call(&["postgres.user_create", "half", "groups=missing"]).expect_failure("\"missing\" does not exist");
    call(&["postgres.user_remove", odd]);
    host.revert().expect_changed();
    assert_eq!(call(&["postgres.role_get", odd]), role);
    call(&["postgres.user_remove", odd]);
    let roles = host
        .sh("cd /; runuser -u postgres -- psql -p 5499 -Atc \"SELECT rolname FROM pg_roles WHERE rolname !~ '^p'\"");
    assert_eq!(roles, "staff");
    schemas_privileges_extensions_and_languages_are_kept(&host);
}

/// On the server of the test above, since starting one is the slow part.
fn schemas_privileges_extensions_and_languages_are_kept(host: &TestHost) {
    let call = |args: &[&str]| host.call(args).expect_success().local();
    call(&["postgres.schema_create", "postgres", "shop", "staff"]);
    assert_eq!(call(&["postgres.schema_list", "postgres"])["shop"]["owner"], "staff");
    call(&["postgres.schema_remove", "postgres", "shop"]);
    assert_eq!(call(&["postgres.schema_exists", "postgres", "shop"]), false);

    let may_create = || call(&["postgres.has_privileges", "staff", "postgres", "database", "CREATE"]);
    call(&["postgres.privileges_grant", "staff", "postgres", "database", "CREATE"]);
    assert_eq!(may_create(), true);
    call(&["postgres.privileges_revoke", "staff", "postgres", "database", "CREATE"]);
    assert_eq!(may_create(), false);

    call(&["postgres.create_extension", "citext"]);
    assert_eq!(call(&["postgres.is_installed_extension", "citext"]), true);
    call(&["postgres.drop_extension", "citext"]);
    assert_eq!(call(&["postgres.is_installed_extension", "citext"]), false);

    let languages = || call(&["postgres.psql_query", "SELECT lanname FROM pg_language WHERE lanispl"]);
    host.apply("plpgsql: {postgres_language.absent: [maintenance_db: postgres]}").expect_changed();
    assert_eq!(languages(), json!([]));
    let present = "plpgsql: {postgres_language.present: [maintenance_db: postgres]}";
    host.apply(present).expect_changed();
    host.apply(present).expect_unchanged();
    assert_eq!(languages(), json!([{"lanname": "plpgsql"}]));
}

#[test]
fn a_password_signs_in_and_is_in_neither_the_journal_nor_the_servers_log() {
    let host = server();
    let ask = |password: &str| {
        let query = "query=SELECT current_user AS who, E'a,\"b\\nc' AS text, NULL AS nothing -- all";
        host.call(&["postgres.psql_query", query, "host=127.0.0.1", "user=app", &format!("password={password}")])
    };
    let rows = json!([{"who": "app", "text": "a,\"b\nc", "nothing": ""}]);

    host.call(&["postgres.user_create", "app", "rolepassword=it's-hidden"]).expect_success();
    assert_eq!(ask("it's-hidden").expect_success().local(), rows);
    host.call(&["postgres.user_create", "app", "rolepassword=it's-hidden"]).expect_failure("already exists");
    host.call(&["postgres.user_update", "app", "rolepassword=md5-hidden", "encrypted=scram-sha-256"]).expect_success();
    assert_eq!(ask("md5-hidden").expect_success().local(), rows);
    assert_eq!(ask("it's-hidden").expect_failure("authentication failed").local(), json!([]));
    host.call(&["postgres.user_update", "app", "rolepassword=False"]).expect_success();
    ask("md5-hidden").expect_failure("authentication failed");
    assert_eq!(host.try_sh("grep -rl hidden /var/lib/zester /var/log/postgresql").stdout, "");
}

#[test]
fn a_template_sees_the_functions_only_where_psql_is_installed() {
    let host = server();
    let sls = "{% set is_there = salt['postgres.user_create'] | default(none) is callable %}
{{ is_there }}-{{ is_there and salt.postgres.user_exists('postgres') }}-{{ is_there and salt.postgres.version() > '1' }}: test.nop";
    assert_eq!(host.apply(sls).expect_success().order(), ["True-True-True"]);
    host.sh("pg_ctlcluster $(ls /usr/lib/postgresql | tail -1) tests stop");
    assert_eq!(host.apply(sls).expect_success().order(), ["True-False-False"]);
    host.sh("while which psql; do rm $(which psql); done");
    assert_eq!(host.apply(sls).expect_success().order(), ["False-False-False"]);
}
