//! A converged highstate as the master sees it: a pillar, ten SLS files, a hundred sources and a return for each.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use zester_cmd::common::Failure;
use zester_value::{Dict, Value, dict};
use zester_wire::client::Client;
use zester_wire::file_view;

pub const FUNCTION: &str = "state.highstate";

fn sls_files() -> Vec<String> {
    (0..10).map(|role| format!("role{role}.sls")).chain(["top.sls".into()]).collect()
}

fn sources() -> Vec<String> {
    (0..100).map(|number| format!("source{number}.conf")).collect()
}

/// No simulated minion reads the files, so only their hashes matter.
pub fn write_tree(root: &Path) -> Result<(), Failure> {
    Ok([sls_files(), sources()].concat().iter().try_for_each(|name| fs::write(root.join(name), name.repeat(100)))?)
}

pub struct Run<'a> {
    pub client: &'a mut Client,
    pub slowest_request: Duration,
}

impl Run<'_> {
    async fn ask(&mut self, command: &str, fields: Dict) -> Result<Value, Failure> {
        let started = Instant::now();
        let answer = self.client.request(command, &fields).await?;
        self.slowest_request = self.slowest_request.max(started.elapsed());
        Ok(answer)
    }

    /// In batches, as zester's minion asks, where the master takes them and `in_batches` allows. Else as Salt's does.
    pub async fn perform(&mut self, in_batches: bool) -> Result<Value, Failure> {
        let ours = in_batches.then_some((file_view::FIELD, 1)).into_iter().collect();
        let in_batches = self.ask("_master_opts", ours).await?.get(file_view::BATCH).is_some();
        let grains = dict! { "id" => &self.client.identity().options.id, "os" => "Debian" };
        self.ask("_pillar", dict! { "grains" => grains, "saltenv" => () }).await?;
        self.ask("_file_envs", Dict::new()).await?;
        for paths in [sls_files(), sources()] {
            let requests =
                paths.iter().map(|path| dict! { "cmd" => "_file_hash_and_stat", "path" => path, "saltenv" => "base" });
            let mut answers = Vec::new();
            while in_batches && answers.len() < paths.len() {
                let batch = dict! { "requests" => requests.clone().skip(answers.len()).collect::<Value>() };
                answers.extend(self.ask(file_view::BATCH, batch).await?.to_vec().ok_or("a batch was refused")?);
            }
            for request in requests.skip(answers.len()) {
                answers.push(self.ask("_file_hash_and_stat", request).await?);
            }
            if answers.iter().any(|answer| answer.traverse("0:hsum", ":").is_none()) {
                return Err("the master gave no hash for a file".into());
            }
        }
        let result = |name: &String| {
            let comment = format!("File /etc/{name} is in the correct state");
            let result = dict! { "name" => name, "result" => true, "changes" => Dict::new(), "comment" => comment };
            (format!("file_|-{name}_|-/etc/{name}_|-managed"), result)
        };
        Ok(sources().iter().map(result).collect::<Dict>().into())
    }
}
