//! Several masters on one PostgreSQL, and what each minion and each return costs them.
//!
//! A process may open only so many files, so each master's minions are a process of their own: a herd.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};
use zester_cmd::common::Failure;
use zester_value::{Dict, Value, dict, json, msgpack};
use zester_wire::crypto::{self, PrivateKey};

use crate::database::{self, Database, succeed};
use crate::minion::Fleet;

/// The job whose return is [`STATES`].
pub const STATE_RUN: &str = "state.sls";
const ROUNDS: u32 = 5;
const GLANCE: Duration = Duration::from_millis(20);
/// The mail is left out: its room is used again.
const STORED: &str =
    "SELECT sum(pg_total_relation_size('zester.' || name)) FROM unnest('{jobs,returns,changes}'::text[]) AS name";
const LOGGED: &str = "SELECT pg_current_wal_lsn() - '0/0'";

/// Fifty files that were as they should be.
pub static STATES: LazyLock<Value> = LazyLock::new(|| {
    let state = |number: u32| {
        let (name, time) =
            (format!("/etc/site/part{number}.conf"), format!("10:00:00.{:06}", fastrand::u32(..1_000_000)));
        let result = dict! {
            "name" => &name, "result" => true, "changes" => Dict::new(), "comment" => format!("File {name} is in the correct state"),
            "__id__" => &name, "__sls__" => "site", "__run_num__" => i64::from(number), "start_time" => time, "duration" => fastrand::f64(),
        };
        (format!("file_|-{name}_|-{name}_|-managed"), result)
    };
    (0..50).map(state).collect::<Dict>().into()
});

/// Reads its orders from the master's folder, and leaves a file there once all have joined.
pub async fn be_herd(folder: &Path) -> Result<ExitCode, Failure> {
    let mut fleet = Fleet::new(0, folder.join("minion"))?;
    fleet.key = crypto::read_private_key(&folder.join("minion.pem"))?;
    fleet.host = fs::read_to_string(folder.join("host"))?;
    fleet.ids = fs::read_to_string(folder.join("ids"))?.lines().map(str::parse).collect::<Result<_, _>>()?;
    let fleet = Arc::new(fleet);
    fleet.join().await?;
    fs::write(folder.join("joined"), "")?;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if let Some(failure) = fleet.first_failure.get() {
            return Err(failure.as_str().into());
        }
    }
}

struct Site {
    /// zester-master.
    program: PathBuf,
    folders: Vec<PathBuf>,
    masters: Vec<Child>,
    database: Database,
    minions: u32,
}

/// What has been used so far. Times are seconds of CPU.
struct Usage {
    at: Instant,
    masters: Vec<f64>,
    database: f64,
    stored: f64,
    logged: f64,
}

/// With its children, living and dead.
fn cpu_seconds(pid: u32) -> f64 {
    let read = |name: String| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
    let status = read("stat".into());
    let times = status.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
    let own = times.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>()
        / rustix::param::clock_ticks_per_second() as f64;
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.map(|thread| read(format!("task/{}/children", thread.file_name().display()))).collect();
    own + children.split_whitespace().filter_map(|child| child.parse().ok()).map(cpu_seconds).sum::<f64>()
}

/// It fails once one of the processes has ended.
async fn await_file(path: PathBuf, processes: &mut [Child]) -> Result<(), Failure> {
    while !path.exists() {
        if let Some(status) = processes.iter_mut().find_map(|process| process.try_wait().transpose()) {
            return Err(format!("a process ended before there was a {}: {}", path.display(), status?).into());
        }
        tokio::time::sleep(GLANCE).await;
    }
    Ok(())
}

impl Site {
    /// With the minions' keys accepted already.
    async fn start(program: &Path, root: &Path, masters: u8, minions: u32) -> Result<Self, Failure> {
        let (key, database) = (PrivateKey::generate(2048)?, Database::start(root).await?);
        let folders = (1..=masters).map(|number| root.join(format!("master{number}"))).collect();
        let mut site = Self { program: program.into(), folders, masters: Vec::new(), database, minions };
        for (at, folder) in site.folders.iter().enumerate() {
            let (host, root) = (format!("127.0.0.{}", at + 1), folder.display());
            let ids: Vec<_> =
                (0..minions).skip(at).step_by(masters.into()).map(|number| format!("load{number}")).collect();
            let roots = format!("file_roots: {{base: [{root}/files]}}\npillar_roots: {{base: [{root}/pillar]}}");
            fs::create_dir_all(folder.join("pki/minions"))?;
            fs::write(
                folder.join("master"),
                format!(
                    "interface: {host}\nroot_dir: {root}\npki_dir: /pki\nsock_dir: /sock\n{roots}\ndatabase: {}\n",
                    database::URL
                ),
            )?;
            fs::write(folder.join("minion.pem"), key.to_pem()?)?;
            fs::write(folder.join("host"), host)?;
            fs::write(folder.join("ids"), ids.join("\n"))?;
            let pem = key.public()?.to_pem()?;
            ids.iter().try_for_each(|id| fs::write(folder.join("pki/minions").join(id), &pem))?;
            succeed(site.command("-run", folder).arg("store.migrate")).await?;
        }
        for folder in site.folders.clone() {
            site.masters.push(site.command("-master", &folder).stdin(Stdio::null()).kill_on_drop(true).spawn()?);
            await_file(folder.join("sock").join(zester_wire::operator::SOCKET_NAME), &mut site.masters).await?;
        }
        Ok(site)
    }

    fn command(&self, suffix: &str, folder: &Path) -> Command {
        let mut command = Command::new(self.program.with_file_name(format!("zester{suffix}")));
        command.arg("-c").arg(folder);
        command
    }

    fn pids(&self) -> impl Iterator<Item = u32> {
        self.masters.iter().filter_map(Child::id)
    }

    /// Of each master's own process, in KiB.
    fn resident(&self) -> Vec<f64> {
        let size = |pid| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
            status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.trim_end_matches("kB").trim().parse().ok()
        };
        self.pids().filter_map(size).collect()
    }

    async fn usage(&self) -> Result<Usage, Failure> {
        let (at, masters, database) =
            (Instant::now(), self.pids().map(cpu_seconds).collect(), cpu_seconds(self.database.pid));
        Ok(Usage {
            at,
            masters,
            database,
            stored: self.database.number(STORED).await?,
            logged: self.database.number(LOGGED).await?,
        })
    }

    /// Prints what each of `count` things has cost since `before`.
    async fn report(&self, what: &str, count: u32, before: Usage) -> Result<(), Failure> {
        let (now, each) = (self.usage().await?, |total: f64| total / f64::from(count));
        let masters: Vec<_> =
            now.masters.iter().zip(&before.masters).map(|(now, before)| (now - before) * 1e6).collect();
        let seconds = (now.at - before.at).as_secs_f64();
        println!("{count} {what} in {seconds:.2} s, or {:.0} a second. For each:", f64::from(count) / seconds);
        let by_master: Vec<_> = masters.iter().map(|used| format!("{:.0}", each(*used))).collect();
        println!("  CPU in the masters   {:8.0} µs ({})", each(masters.iter().sum()), by_master.join(" + "));
        println!("  CPU in the database  {:8.0} µs", each(now.database - before.database) * 1e6);
        println!("  the job cache grew   {:8.0} bytes", each(now.stored - before.stored));
        println!("  write-ahead log      {:8.0} bytes", each(now.logged - before.logged));
        let sizes: Vec<_> = self.resident().iter().map(|size| format!("{:.0} MiB", size / 1024.0)).collect();
        println!("  masters resident now {}", sizes.join(", "));
        Ok(())
    }

    /// Typed at the first master. It fails unless every minion has answered, and every return is stored.
    async fn run(&self, function: &str) -> Result<(), Failure> {
        const RETURNS: &str = "SELECT count(*) FROM zester.returns WHERE jid = (SELECT max(jid) FROM zester.jobs WHERE position('{}' IN encode(job, 'escape')) > 0)";
        succeed(self.command("", &self.folders[0]).args(["--out=quiet", "-t", "300", "*", function])).await?;
        while self.database.number(&RETURNS.replace("{}", function)).await? < self.minions.into() {
            tokio::time::sleep(GLANCE * 5).await;
        }
        Ok(())
    }
}

pub async fn measure(program: &Path, root: &Path, masters: u8, minions: u32) -> Result<(), Failure> {
    if !program.ends_with("zester-master") || minions < masters.into() {
        return Err("--masters needs zester-master, and a minion for each".into());
    }
    let site = Site::start(program, root, masters, minions).await?;
    let (idle, before) = (site.resident(), site.usage().await?);
    let herd =
        |folder| Command::new("/proc/self/exe").arg(program).arg("--herd").arg(folder).kill_on_drop(true).spawn();
    let mut herds = site.folders.iter().map(herd).collect::<Result<Vec<_>, _>>()?;
    for folder in &site.folders {
        await_file(folder.join("joined"), &mut herds).await?;
    }
    site.report("minions signed in, got pillar and subscribed", minions, before).await?;
    let present = succeed(site.command("-run", &site.folders[0]).args(["--out=json", "manage.present"])).await?;
    println!("the first master sees {} connected", json::load(&present)?.to_vec().unwrap_or_default().len());

    let large = format!("returns of 50 states ({} bytes) stored", msgpack::pack(&STATES).len());
    for (function, rounds, what) in [("test.ping", ROUNDS, "returns of test.ping stored"), (STATE_RUN, 1, &large)] {
        let before = site.usage().await?;
        for _ in 0..rounds {
            site.run(function).await?;
        }
        site.report(what, rounds * minions, before).await?;
        if function != STATE_RUN {
            let grown = site.resident().iter().sum::<f64>() - idle.iter().sum::<f64>();
            println!("memory for a connected minion, at its master: {:.1} KiB", grown / f64::from(minions));
            println!("each master before any connected, with all {minions} keys: {:.0} MiB", idle[0] / 1024.0);
        }
    }
    Ok(())
}
