//! The master under test, driven through its own command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};
use zester_cmd::common::Failure;
use zester_pattern::glob;
use zester_value::json;

use crate::minion::Fleet;

pub struct Master {
    _process: Child,
    client: PathBuf,
    folder: PathBuf,
}

/// Commits a pillar of ten templated files with twenty keys each, and gives the setting for it.
async fn git_pillar(folder: &Path) -> Result<String, Failure> {
    const FILE: &str = "owner: {{ grains.id }}\n{{ sls }}:\n{% for n in range(20) %}  key{{ n }}: {{ grains.os }}-{{ n }}\n{% endfor %}";
    const COMMIT: &str = "git init -q && git checkout -qb master && git add -A && \
        git -c user.name=load -c user.email=load@example.test commit -qm pillar";
    fs::create_dir(folder)?;
    fs::write(folder.join("top.sls"), "base: {'load*': ['part*']}\n")?;
    (0..10).try_for_each(|number| fs::write(folder.join(format!("part{number}.sls")), FILE))?;
    if !Command::new("sh").args(["-c", COMMIT]).current_dir(folder).status().await?.success() {
        return Err("cannot commit the pillar".into());
    }
    Ok(format!("ext_pillar: [git: ['master file://{}']]\n", folder.display()))
}

impl Master {
    /// With the fleet's keys accepted already. Returns once it signs minions in.
    pub async fn start(program: &Path, folder: &Path, fleet: &Fleet, has_git_pillar: bool) -> Result<Self, Failure> {
        let client = program
            .to_str()
            .and_then(|name| name.strip_suffix("-master"))
            .ok_or("name zester-master or salt-master")?;
        let root = folder.display();
        let roots = format!("file_roots: {{base: [{root}/files]}}\npillar_roots: {{base: [{root}/pillar]}}\n");
        let sources = if has_git_pillar { git_pillar(&folder.join("repository")).await? } else { String::new() };
        fs::write(
            folder.join("master"),
            format!("interface: 127.0.0.1\nroot_dir: {root}\npki_dir: {root}/pki\n{roots}{sources}"),
        )?;
        for name in ["pki/minions", "files", "pillar"] {
            fs::create_dir_all(folder.join(name))?;
        }
        crate::highstate::write_tree(&folder.join("files"))?;
        let pem = fleet.key.public()?.to_pem()?;
        fleet.ids.iter().try_for_each(|id| fs::write(folder.join("pki/minions").join(id.as_str()), &pem))?;
        let mut process =
            Command::new(program).arg("-c").arg(folder).stdin(Stdio::null()).kill_on_drop(true).spawn()?;
        while fleet.client(&fleet.ids[0]).sign_in().await.is_err() {
            if let Some(status) = process.try_wait()? {
                return Err(format!("the master ended: {status}").into());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(Self { _process: process, client: client.into(), folder: folder.into() })
    }

    /// From the start of the command to its end. It fails unless every minion of the target answered.
    pub async fn run(&self, target: &str, function: &str, fleet: &Fleet) -> Result<Duration, Failure> {
        let mut command = Command::new(&self.client);
        command.arg("-c").arg(&self.folder).args(["--out=json", "--static", "-t", "120", target, function]);
        let started = Instant::now();
        let output = command.kill_on_drop(true).output().await?;
        let elapsed = started.elapsed();
        let answers = json::load(&String::from_utf8_lossy(&output.stdout)).unwrap_or_default();
        let targeted = fleet.ids.iter().filter(|id| glob::matches(target, id.as_str()));
        match targeted.filter(|id| answers.get(id.as_str()) != Some(true.into())).count() {
            0 => Ok(elapsed),
            silent => {
                let cause = fleet
                    .first_failure
                    .get()
                    .cloned()
                    .unwrap_or_else(|| String::from_utf8_lossy(&output.stderr).into());
                Err(format!("{silent} minions did not answer. {cause}").into())
            }
        }
    }

    /// A state run on all minions, from the start of the command to its end.
    pub async fn apply(&self, options: &[&str]) -> Result<Duration, Failure> {
        let mut command = Command::new(&self.client);
        command.arg("-c").arg(&self.folder).args(["--out=quiet", "-t", "120", "*", "state.apply"]).args(options);
        let started = Instant::now();
        let output = command.kill_on_drop(true).output().await?;
        if output.status.success() {
            Ok(started.elapsed())
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into())
        }
    }

    /// From the start of the command to the last return, and the slowest request. With an argument the minions ask for
    /// one file at a time.
    pub async fn highstate(&self, arguments: &[&str], fleet: &Fleet) -> Result<(Duration, Duration), Failure> {
        fleet.highstates().clear();
        let (mut command, started) = (Command::new(&self.client), Instant::now());
        command.arg("-c").arg(&self.folder).args(["--async", "*", crate::highstate::FUNCTION]).args(arguments);
        if !command.kill_on_drop(true).output().await?.status.success() {
            return Err("cannot publish the highstate".into());
        }
        while fleet.highstates().len() < fleet.ids.len() {
            if let Some(failure) = fleet.first_failure.get() {
                return Err(failure.as_str().into());
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok((started.elapsed(), fleet.highstates().iter().max().copied().unwrap_or_default()))
    }

    /// Of every process in the namespace but this one.
    pub fn memory(&self) -> String {
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
        let others = processes.filter_map(|name| name.to_str()?.parse::<u32>().ok()).filter(|pid| *pid != 1);
        let tables: Vec<_> =
            others.filter_map(|pid| fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()).collect();
        let mebibytes = |row: &str| {
            let sizes = tables.iter().flat_map(|table| table.lines()).filter_map(|line| line.strip_prefix(row));
            sizes.filter_map(|size| size.trim_end_matches("kB").trim().parse::<u64>().ok()).sum::<u64>() / 1024
        };
        format!("master RSS {} MiB, PSS {} MiB", mebibytes("Rss:"), mebibytes("Pss:"))
    }
}
