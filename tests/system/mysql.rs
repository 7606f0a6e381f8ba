use zester_testhost::{TestHost, json, wait_until};

use crate::support::host_with_unpacked;

const SHOP: &str = r#"
shop_1: {mysql_database.present: [character_set: utf8, collate: utf8_bin]}
"o'dd`\\ é; --": mysql_database.present
kept: {mysql_database.present: [character_set: latin1]}
empty: mysql_database.absent
app: {mysql_user.present: [host: '%', password: "it's\\hidden"]}
"o'dd\\": {mysql_user.present: [unix_socket: true]}
ana: {mysql_user.present: [password: new-hidden]}
bob: mysql_user.absent
reads: {mysql_grants.present: [grant: 'select, insert', database: shop_1.*, user: app, host: '%', grant_option: true]}
watches: {mysql_grants.present: [grant: replication client, database: '*.*', user: ana, ssl_option: [SSL: true]]}
column: {mysql_grants.present: [grant: 'update (Price)', database: kept.items, user: ana]}
fewer: {mysql_grants.present: [grant: select, database: kept.*, user: ana, revoke_first: true]}
writes: {mysql_grants.absent: [grant: 'delete, drop', database: kept.items, user: ana]}
"#;

fn sql(host: &TestHost, statements: &str) -> String {
    host.write("/tmp/statements", format!("SET sql_mode = ''; {statements}"))
        .sh("mariadb -N --default-character-set=utf8mb4 </tmp/statements")
}

fn everything(host: &TestHost) -> String {
    let accounts = sql(host, "SELECT CONCAT(QUOTE(User), '@', QUOTE(Host)) FROM mysql.user WHERE is_role = 'N'")
        .replace("\\\\", "\\");
    let shown: String = accounts.lines().map(|it| format!("SHOW CREATE USER {it}; SHOW GRANTS FOR {it};")).collect();
    let all = sql(host, &(shown + "SELECT * FROM information_schema.SCHEMATA"));
    let mut lines: Vec<_> = all.lines().collect();
    lines.sort_unstable();
    lines.join("\n")
}

fn server() -> TestHost {
    let host = host_with_unpacked("mariadb");
    host.sh("useradd -r mysql; install -d -o mysql /run/mysqld /tmp/data
        options='--no-defaults --user=mysql --datadir=/tmp/data --innodb-log-file-size=4M --innodb-buffer-pool-size=8M'
        mariadb-install-db $options --skip-test-db >/dev/null
        setsid mariadbd $options --general-log --general-log-file=/tmp/data/statements \
            --sql-mode=NO_BACKSLASH_ESCAPES,ANSI_QUOTES >/tmp/server.log 2>&1 </dev/null &");
    wait_until("MariaDB answers", || host.try_sh("mariadb -e 'SELECT 1'").status == 0);
    sql(
        &host,
        "CREATE DATABASE kept CHARSET utf8mb4; CREATE DATABASE empty; CREATE TABLE kept.items (id INT, price INT);
        CREATE ROLE staff; CREATE USER ana@localhost, bob@localhost IDENTIFIED BY 'b' REQUIRE X509;
        GRANT ALL ON kept.* TO ana@localhost; GRANT SELECT (id), DELETE ON kept.items TO ana@localhost, bob@localhost;
        GRANT RELOAD ON *.* TO bob@localhost WITH GRANT OPTION; GRANT staff TO bob@localhost;
        SET DEFAULT ROLE staff FOR bob@localhost; ALTER USER ana@localhost REQUIRE NONE",
    );
    host
}

fn states_hold_and_revert(host: &TestHost) {
    let before = everything(host);
    host.preview(SHOP).expect_pending();
    assert_eq!(everything(host), before);
    host.apply(SHOP).expect_changed();
    host.apply(SHOP).expect_unchanged();
    let after = everything(host);
    for part in [
        r"GRANT SELECT, INSERT ON `shop\\_1`.* TO `app`@`%` WITH GRANT OPTION",
        "GRANT SELECT ON `kept`.* TO `ana`",
        "GRANT SELECT (`id`), UPDATE (`Price`) ON `kept`.`items` TO `ana`",
        "REQUIRE SSL",
        "o'dd`\\\\ é; --",
        "shop_1\tutf8mb3\tutf8mb3_bin",
    ] {
        assert!(after.contains(part), "{part} is not in {after}");
    }
    assert_eq!(host.call(&["mysql.verify_login", "app", "it's\\hidden", "connection_host=127.0.0.1"]).local(), true);
    assert_eq!(host.call(&["mysql.verify_login", "app", "other", "connection_host=127.0.0.1"]).local(), false);
    assert_eq!(host.try_sh("grep -rl hidden /var/lib/zester /tmp/data/statements").stdout, "");

    sql(host, "CREATE TABLE shop_1.orders (id INT)");
    host.call(&["state.revert", "force=True"]).expect_failure("is not empty, and stays. It has orders");
    sql(host, "DROP TABLE shop_1.orders");
    host.revert().expect_success();
    assert_eq!(everything(host), before);
}

fn queries_run_and_only_read_in_a_preview(host: &TestHost) {
    let call = |args: &[&str]| host.call(args).expect_success().local();
    assert_eq!(call(&["mysql.query", "kept", "INSERT INTO items VALUES (1, NULL), (2, 5);"])["rows affected"], 2);
    let read = call(&["mysql.query", "kept", "SELECT price, '<a&\"b>' AS price FROM items"]);
    assert_eq!(json!([read["columns"], read["results"][0]]), json!([["price", "price"], [null, "<a&\"b>"]]));
    host.preview("{% do salt.mysql.query('kept', 'SELECT 1; DELETE FROM items') %}\nx: test.nop");
    host.call(&["mysql.query", "kept", "SELEC"]).expect_failure("MySQL Error 1064");

    host.write(
        "/srv/salt/fill.sql",
        "\u{feff}-- twice;\r\nUPDATE items SET price = 7;\r\nSELECT SUM(price) AS total FROM items",
    );
    let sls = "fill: {mysql_query.run_file: [database: kept, query_file: 'salt://fill.sql', output: /srv/total, overwrite: false]}
count: {mysql_query.run: [database: kept, query: SELECT id FROM items, output: grain, grain: shop, key: ids, overwrite: false]}";
    host.preview(sls).expect_pending();
    host.apply(sls).expect_changed();
    host.apply(sls).expect_unchanged();
    assert_eq!(host.read("/srv/total"), "total:14\n");
    assert_eq!(call(&["grains.get", "shop:ids:results"]), json!([{"id": "1"}, {"id": "2"}]));
    assert!(host.revert().says("not revertible"));
}

fn functions_answer_and_refuse(host: &TestHost) {
    let call = |args: &[&str]| host.call(args).expect_success().local();
    assert_eq!(call(&["mysql.db_tables", "kept"]), json!(["items"]));
    assert_eq!(call(&["mysql.db_check", "kept", "items"])[0]["Msg_text"], "OK");
    assert_eq!(json!([call(&["mysql.db_exists", "k_pt"]), call(&["mysql.slave_lag"])]), json!([false, -1]));
    assert_eq!(call(&["mysql.grant_exists", "insert", "kept.*", "ana"]), true);
    assert!(!host.call(&["mysql.user_grants", "bob"]).expect_success().says("IDENTIFIED"));
    call(&["mysql.plugin_add", "ed25519", "auth_ed25519"]);
    assert_eq!(call(&["mysql.plugin_status", "ed25519"]), "ACTIVE");
    host.revert().expect_changed();
    assert_eq!(call(&["mysql.plugin_status", "ed25519"]), "");

    host.call(&["mysql.grant_add", "select; DROP DATABASE kept", "*.*", "ana"]).expect_failure("Invalid grant");
    host.call(&["mysql.grant_add", "select", "*.*", "nobody"]).expect_failure("no such user");
    host.apply("mysql: mysql_database.absent").expect_failure("may not be removed");
    host.apply("x: {mysql_database.present: [connection_user: bob]}").expect_failure("MySQL Error 1045");

    // The account that signs in sets its own password.
    sql(host, "GRANT ALL ON *.* TO admin@localhost IDENTIFIED BY 'first'");
    let sls = "admin: {mysql_user.present: [password: second, connection_user: admin, connection_pass: first]}";
    host.apply(sls).expect_changed();
    host.apply(sls).expect_unchanged();
    host.revert().expect_changed();
    assert_eq!(call(&["mysql.user_exists", "admin", "localhost", "first"]), true);

    host.apply("kept: mysql_database.absent").expect_changed();
    assert!(host.revert().says("not revertible"));
}

#[test]
fn databases_users_grants_and_queries_are_kept_on_mariadb() {
    let host = server();
    states_hold_and_revert(&host);
    queries_run_and_only_read_in_a_preview(&host);
    functions_answer_and_refuse(&host);
}
