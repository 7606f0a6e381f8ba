//! Two masters that share Debian's PostgreSQL.

mod connecting;
mod faults;
mod load;
mod moving;
mod sharing;

use zester_testhost::debs::start_postgres;
use zester_testhost::{Fleet, Json, TestHost, Vendor, wait_until};
use zester_wire::operator::{Credentials, Operator, Password};

const PASSWORD: &str = "sesame@42";
const LEADS: &str = "this master now runs the reactions";

/// The first master is at 127.0.0.1 and the second at 127.0.0.2. Each reaches the database at an address of its own,
/// so that it can be cut off alone.
struct Site {
    /// With the first master, and all the minions.
    fleet: Fleet,
    second: TestHost,
    database: TestHost,
}

fn url(master: usize) -> String {
    format!("postgresql://site:{}@127.0.0.1{}:5499/site", PASSWORD.replace('@', "%40"), master + 1)
}

impl Site {
    /// Only the database runs. Both masters have these `settings`, and neither has `database` yet.
    fn prepare(settings: &str) -> Self {
        let fleet = Fleet::stopped(Vendor::Zester, settings);
        let [second, database] = ["second", "database"].map(|name| fleet.master.neighbour(name));
        second.write("/etc/zester/master", format!("interface: 127.0.0.2\n{settings}\n"));
        start_postgres(&database);
        let site = Self { fleet, second, database };
        site.database.sh(&format!(
            "runuser -u postgres -- psql -p 5499 -c \"SET password_encryption = 'scram-sha-256'; CREATE ROLE site LOGIN PASSWORD '{PASSWORD}'\" -c 'CREATE DATABASE site OWNER site' \
                -c \"ALTER SYSTEM SET listen_addresses = '127.0.0.11,127.0.0.12'\"
            echo 'host all all 127.0.0.0/8 scram-sha-256' | tee -a /etc/postgresql/*/tests/pg_hba.conf"
        ));
        site.postgres("restart");
        site
    }

    /// Both masters run, with one key pair. The first leads.
    fn start(settings: &str) -> Self {
        let site = Self::prepare(settings);
        site.fleet
            .master
            .sh("mkdir -p /etc/zester/pki/master; zester-key --gen-keys master --gen-keys-dir /etc/zester/pki/master");
        site.second
            .write("/etc/zester/pki/master/master.pem", site.fleet.master.read("/etc/zester/pki/master/master.pem"));
        for master in [0, 1] {
            site.point_at(master, &url(master));
            site.start_master(master);
        }
        site
    }

    fn master(&self, master: usize) -> &TestHost {
        [&self.fleet.master, &self.second][master]
    }

    fn point_at(&self, master: usize, url: &str) {
        self.master(master).write("/etc/zester/master.d/database.conf", format!("database: '{url}'\n"));
    }

    fn start_master(&self, master: usize) {
        self.master(master).start_daemon("zester-master");
        wait_until("the master is ready", || self.operator(master).is_some_and(|mut it| it.new_jid().is_ok()));
    }

    fn operator(&self, master: usize) -> Option<Operator> {
        Operator::connect(format!("/proc/{}/root/run/zester/master", self.master(master).pid()).as_ref()).ok()
    }

    /// As `ana`, who is in `/etc/users`. Gives the token.
    fn log_in(&self, master: usize) -> String {
        self.write("/etc/users", "ana:secret\n");
        let (eauth, username, password) = ("file".into(), "ana".into(), "secret".into());
        let password = Password { eauth, username, password, wants_token: true, ..Password::default() };
        self.operator(master).unwrap().sign_on(Credentials::Password(password)).unwrap().token.unwrap()
    }

    /// On both masters.
    fn write(&self, path: &str, content: &str) {
        [0, 1].into_iter().for_each(|master| _ = self.master(master).write(path, content));
    }

    /// Gives `pg_ctlcluster` an action.
    fn postgres(&self, action: &str) {
        self.database.sh(&format!("pg_ctlcluster $(ls /usr/lib/postgresql | tail -1) tests {action}"));
    }

    #[track_caller]
    fn sql(&self, query: &str) -> String {
        let psql = ["-u", "postgres", "--", "psql", "-p", "5499", "-Atq", "-d", "site", "-c", query];
        self.database.run("runuser", &psql).expect_success().stdout.trim_end().into()
    }

    /// The returns, by minion, of a job that has to succeed.
    #[track_caller]
    fn ask(&self, master: usize, args: &[&str]) -> Json {
        self.master(master).run("zester", &[&["--static", "--out=json"], args].concat()).expect_success().json()
    }

    /// Null if it fails.
    fn runner(&self, master: usize, args: &[&str]) -> Json {
        self.master(master).run("zester-run", &[&["--out=json"], args].concat()).stdout.parse().unwrap_or_default()
    }

    #[track_caller]
    fn keys(&self, master: usize, args: &[&str]) -> Json {
        self.master(master).run("zester-key", &[&["--out=json"], args].concat()).expect_success().json()
    }

    /// Once `count` keys are pending.
    fn accept(&self, master: usize, count: usize) {
        wait_until("the keys are pending", || {
            self.keys(master, &["-l", "pre"])["minions_pre"].as_array().unwrap().len() == count
        });
        self.master(master).run("zester-key", &["-y", "-A"]).expect_success();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let tail = |host: &TestHost, path: &str| {
                host.try_sh(&format!("grep -v 'job published' {path} | tail -n 30")).stdout
            };
            eprintln!("--- first\n{}", tail(&self.fleet.master, "/run/daemon.log"));
            eprintln!("--- second\n{}", tail(&self.second, "/run/daemon.log"));
            eprintln!("--- database\n{}", tail(&self.database, "/var/log/postgresql/*-tests.log"));
        }
    }
}
