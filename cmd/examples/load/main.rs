//! Holds a fleet of simulated minions under a master, ours or Salt's, and reports its times and memory.
//!
//! It starts the master itself, in new network and process namespaces, so it reaches nothing but its own loopback and
//! leaves nothing running. It needs root.

#![allow(clippy::disallowed_methods)]

mod cluster;
mod database;
mod highstate;
mod master;
mod minion;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::{Duration, Instant};

use master::Master;
use minion::Fleet;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use zester_cmd::common::Failure;

const PINGS: usize = 5;

/// Measure a master under a fleet of simulated minions
#[derive(clap::Parser)]
struct Cli {
    /// zester-master or salt-master; jobs are sent with the `zester` or `salt` in the same folder
    master: PathBuf,
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..=20_000))]
    minions: u32,
    /// How many further jobs to run while watching the master's memory
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(..=100_000))]
    jobs: u32,
    /// The target of those jobs; the minions are called load0, load1 and so on
    #[arg(long, default_value = "*")]
    target: String,
    /// Keep the pillar in git, and time a refresh of it by all minions at once
    #[arg(long)]
    git_pillar: bool,
    /// Time a converged highstate on all minions at once
    #[arg(long)]
    highstate: bool,
    /// Time a roll-out to all minions in one wave, beside the same job sent plainly
    #[arg(long)]
    rollout: bool,
    /// Share the minions among this many zester masters on one PostgreSQL, and print what each minion and return costs
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=16), conflicts_with_all = ["git_pillar", "highstate", "rollout", "jobs", "target"])]
    masters: Option<u8>,
    /// Be the minions of the master that has this folder
    #[arg(long, hide = true)]
    herd: Option<PathBuf>,
    /// When to give up
    #[arg(long, default_value_t = 1800, value_parser = clap::value_parser!(u64).range(1..=14_400))]
    seconds: u64,
}

fn main() -> ExitCode {
    zester_cmd::common::main(|cli: Cli| {
        if let Some(folder) = &cli.herd {
            return tokio::runtime::Runtime::new()?.block_on(cluster::be_herd(folder));
        }
        if std::process::id() != 1 {
            let mut unshare = Command::new("unshare");
            unshare.args(["--net", "--pid", "--mount-proc", "--fork", "--kill-child"]).arg(std::env::current_exe()?);
            return Err(unshare.args(std::env::args_os().skip(1)).exec().into());
        }
        isolate(cli.minions.div_ceil(cli.masters.unwrap_or(1).into()))?;
        let limited = async { tokio::time::timeout(Duration::from_secs(cli.seconds), measure(&cli)).await };
        tokio::runtime::Runtime::new()?.block_on(limited).map_err(|_| "gave up: --seconds have passed")??;
        Ok(ExitCode::SUCCESS)
    })
}

fn isolate(minions: u32) -> Result<(), Failure> {
    // Process 1 of a container has not been through `unshare`.
    if nix::ifaddrs::getifaddrs()?.any(|interface| interface.flags.contains(nix::net::if_::InterfaceFlags::IFF_UP)) {
        return Err("this is process 1 on a live network; start it from a shell".into());
    }
    if !Command::new("ip").args(["link", "set", "lo", "up"]).status()?.success() {
        return Err("cannot bring up the loopback interface".into());
    }
    let (needed, (_, most)) = (2 * u64::from(minions) + 1000, getrlimit(Resource::RLIMIT_NOFILE)?);
    setrlimit(Resource::RLIMIT_NOFILE, most.max(needed), most.max(needed))
        .map_err(|_| format!("cannot open {needed} files").into())
}

async fn measure(cli: &Cli) -> Result<(), Failure> {
    let folder = tempfile::tempdir()?;
    if let Some(masters) = cli.masters {
        return cluster::measure(&cli.master, folder.path(), masters, cli.minions).await;
    }
    let fleet = Arc::new(Fleet::new(cli.minions, folder.path().join("minion"))?);
    let master = Master::start(&cli.master, folder.path(), &fleet, cli.git_pillar).await?;
    println!("idle: {}", master.memory());

    let started = Instant::now();
    fleet.join().await?;
    println!(
        "{} minions signed in, got pillar and subscribed in {:.1?}: {}",
        cli.minions,
        started.elapsed(),
        master.memory()
    );

    let mut pings = Vec::new();
    for _ in 0..PINGS {
        pings.push(master.run("*", "test.ping", &fleet).await?);
    }
    pings.sort();
    println!("'*' test.ping: median {:.2?}, slowest {:.2?}: {}", pings[PINGS / 2], pings[PINGS - 1], master.memory());

    if cli.git_pillar {
        let all = master.run("*", minion::REFRESH_PILLAR, &fleet).await?;
        println!(
            "'*' refreshed a git pillar in {all:.2?}, slowest request {:.2?}: {}",
            fleet.slowest_refresh(),
            master.memory()
        );
    }

    if cli.highstate {
        let ours = cli.master.ends_with("zester-master").then_some(("in batches", &[][..]));
        for (how, arguments) in [("one by one", &["one-by-one"][..])].into_iter().chain(ours) {
            let (all, slowest) = master.highstate(arguments, &fleet).await?;
            println!("'*' highstate, files {how}: {all:.2?}, slowest request {slowest:.2?}: {}", master.memory());
        }
    }

    if cli.rollout {
        for _ in 0..PINGS {
            let (plain, wave) = (master.apply(&[]).await?, master.apply(&["--rollout=100%"]).await?);
            println!("'*' state.apply: {plain:.2?} plainly, {wave:.2?} as a roll-out");
        }
    }

    let started = Instant::now();
    for done in 1..=cli.jobs {
        master.run(&cli.target, "test.ping", &fleet).await?;
        if done % (cli.jobs / 10).max(1) == 0 {
            println!("after {done} further jobs and {:.0?}: {}", started.elapsed(), master.memory());
        }
    }
    Ok(())
}
