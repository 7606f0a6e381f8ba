use std::collections::BTreeSet;

use zester_testhost::TestHost;

use crate::postgres::server;
use crate::support::assert_says;

fn sql(host: &TestHost, database: &str, text: &str) -> String {
    host.write("/run/query.sql", text);
    host.sh(&format!("cd /; runuser -u postgres -- psql -p 5499 -qAt -v ON_ERROR_STOP=1 -d {database} </run/query.sql"))
}

/// The whole server's lines, apart from the key that newer releases put in each dump. No statement takes an expiry away.
fn dump(host: &TestHost) -> BTreeSet<String> {
    let text = host.sh(r"cd /; runuser -u postgres -- pg_dumpall -p 5499 | grep -v '^\\.*restrict'");
    text.replace(" VALID UNTIL 'infinity'", "").lines().map(str::to_owned).collect()
}

#[track_caller]
fn round_trip(host: &TestHost, sls: &str, inspect: impl FnOnce()) {
    let before = dump(host);
    host.preview(sls).expect_pending();
    assert_eq!(dump(host), before);
    let applied = host.apply(sls).expect_success();
    assert!(
        applied.states().iter().all(|state| state["changes"].as_object().is_some_and(|it| !it.is_empty())),
        "{applied}"
    );
    inspect();
    host.apply(sls).expect_unchanged();
    host.call(&["state.revert", "test=True"]).expect_pending();
    let reverted = host.revert().expect_changed();
    assert!(!reverted.says("not revertible") && !reverted.says("hidden") && !applied.says("hidden"), "{reverted}");
    assert_eq!(dump(host).symmetric_difference(&before).collect::<Vec<_>>(), Vec::<&String>::new());
}

#[test]
fn what_a_site_needs_is_made_and_taken_back() {
    let host = server();
    host.sh("install -d -o postgres /srv/space");
    let sls = r#"
staff: postgres_group.present
"o'dd \"é": {postgres_user.present: [password: it's-hidden, encrypted: scram-sha-256, groups: staff, valid_until: '2999-01-01']}
space: {postgres_tablespace.present: [directory: /srv/space, owner: staff, options: {seq_page_cost: 2}]}
shop: {postgres_database.present: [owner: staff, tablespace: space, encoding: utf-8]}
sales: {postgres_schema.present: [dbname: shop, owner: staff]}
hstore: {postgres_extension.present: [maintenance_db: shop, schema: sales]}
connect: {postgres_privileges.present: [name: "o'dd \"é", object_name: shop, object_type: database, privileges: [ALL]]}
"#;
    round_trip(&host, sls, || {
        let signed_in =
            ["postgres.psql_query", "SELECT 'a=>1'::sales.hstore AS it", "host=127.0.0.1", "maintenance_db=shop"];
        let answer = host.call(&[&signed_in[..], &["user=o'dd \"é", "password=it's-hidden"]].concat()).expect_success();
        assert_eq!(answer.local()[0]["it"], r#""a"=>"1""#);
    });

    host.apply(sls).expect_changed();
    sql(&host, "shop", "CREATE TABLE public.orders AS SELECT 7 AS id");
    host.call(&["state.revert", "force=True"]).expect_failure("is not empty, and stays. It has TABLE public.orders");
    assert_eq!(sql(&host, "shop", "TABLE orders"), "7");
}

#[test]
fn what_was_there_is_changed_or_dropped_and_comes_back() {
    let host = server();
    host.sh("install -d -o postgres /srv/space");
    sql(&host, "postgres", "CREATE ROLE staff; CREATE ROLE app LOGIN PASSWORD 'old'; CREATE ROLE boss;
        CREATE ROLE gone CREATEDB CONNECTION LIMIT 4 PASSWORD 'x' IN ROLE staff ADMIN boss; COMMENT ON ROLE gone IS 'why';
        CREATE TABLESPACE space OWNER app LOCATION '/srv/space' WITH (seq_page_cost = 3); CREATE DATABASE shop");
    sql(&host, "shop", "CREATE TABLE a (id serial); CREATE TABLE \"B b\" (); CREATE FUNCTION f(int, text) RETURNS int AS 'SELECT 1' LANGUAGE sql;
        GRANT SELECT, UPDATE ON a TO staff WITH GRANT OPTION; GRANT SELECT ON \"B b\" TO app; CREATE EXTENSION hstore;
        CREATE SCHEMA empty AUTHORIZATION app; GRANT USAGE ON SCHEMA empty TO staff");
    let privileges =
        |verb: &str, arguments: &str| format!("{{postgres_privileges.{verb}: [maintenance_db: shop, {arguments}]}}");
    let sls = format!(
        "app: {{postgres_user.present: [password: new-hidden, createdb: true, groups: [staff], valid_until: '2999-01-01']}}
gone: postgres_user.absent
space: postgres_tablespace.absent
empty: {{postgres_schema.absent: [dbname: shop]}}
hstore: {{postgres_extension.absent: [maintenance_db: shop]}}
all: {}\nless: {}\ncall: {}\nlead: {}",
        privileges("present", "name: app, object_name: ALL, object_type: table, privileges: [SELECT, insert], grant_option: true"),
        privileges("absent", "name: staff, object_name: a, object_type: table, privileges: [UPDATE, DELETE]"),
        privileges("present", "name: app, object_name: 'f(integer, text)', object_type: function, privileges: [EXECUTE]"),
        privileges("present", "name: boss, object_name: staff, object_type: group, grant_option: true"),
    );
    round_trip(&host, &sls, || {
        let query = "SELECT has_table_privilege('app', '\"B b\"', 'INSERT WITH GRANT OPTION'), has_table_privilege('staff', 'a', 'UPDATE')";
        assert_eq!(sql(&host, "shop", query), "t|f");
    });
    round_trip(&host, "shop: {postgres_database.present: [owner: boss, owner_recurse: true]}", || {
        assert_eq!(sql(&host, "shop", "SELECT DISTINCT relowner::regrole FROM pg_class WHERE oid >= 16384"), "boss");
    });
}

#[test]
fn what_cannot_be_done_or_undone_is_said() {
    let host = server();
    sql(
        &host,
        "postgres",
        "CREATE ROLE app CONNECTION LIMIT 1; CREATE DATABASE old; CREATE EXTENSION hstore; CREATE TABLE t (h hstore)",
    );
    host.apply("old: {postgres_database.present: [encoding: LATIN1]}").expect_failure("Its encoding is UTF8");
    let grant = "app: {postgres_privileges.present: [object_name: nothing, object_type: table, privileges: [SELECT]]}";
    host.apply(grant).expect_failure("There is no table nothing");
    host.apply(&grant.replace("nothing", "t").replace("SELECT", "'SELECT; DROP'")).expect_failure("Invalid privilege");
    host.apply("hstore: {postgres_extension.absent: [restrict: true]}").expect_failure("other objects depend on it");

    host.apply("old: postgres_database.absent\nhstore: postgres_extension.absent").expect_changed();
    let reverted = host.revert().expect_success();
    assert_says(&reverted, "not revertible: the drop of PostgreSQL database old");
    assert_says(&reverted, "the drop of what depended on the PostgreSQL extension hstore");

    host.apply("app: {postgres_user.present: [password: one, createdb: true]}").expect_changed();
    sql(&host, "postgres", "ALTER ROLE app PASSWORD 'two' CONNECTION LIMIT 9");
    host.revert().expect_failure("PostgreSQL role app has been changed since: password");
    host.call(&["state.revert", "force=True"]).expect_changed();
    assert_eq!(
        sql(&host, "postgres", "SELECT rolcreatedb, rolconnlimit, rolpassword FROM pg_authid WHERE rolname = 'app'"),
        "f|9|"
    );

    host.pillar("postgres.port: 1");
    assert_says(&host.preview("app: postgres_user.present").expect_pending(), "unless PostgreSQL answers by then");
    host.apply("app: postgres_user.absent").expect_failure("connection to server");
}

#[test]
fn a_cluster_and_a_data_directory_are_made() {
    let host = server();
    let version = host.sh("ls /usr/lib/postgresql | tail -1; install -d -o postgres /srv/own");
    host.pillar(&format!("postgres.bins_dir: /usr/lib/postgresql/{version}/bin"));
    let sls = format!(
        "second: {{postgres_cluster.present: [version: {version}, port: 5498, data_checksums: true]}}
/srv/own: {{postgres_initdb.present: [user: boss, password: hidden]}}"
    );
    host.preview(&sls).expect_pending();
    host.apply(&sls).expect_changed();
    host.apply(&sls).expect_unchanged();
    assert_eq!(
        host.sh(&format!("pg_conftool -s {version} second show port; cat /srv/own/PG_VERSION")),
        format!("5498\n{version}")
    );
    assert_says(&host.revert(), "not revertible");
    host.apply(&format!("second: {{postgres_cluster.absent: [version: {version}]}}")).expect_changed();
    assert!(!host.sh("pg_lsclusters").contains("second"));
}
