//! The `git` external pillar: each remote is a pillar tree with a top file of its own.

use std::cell::OnceCell;
use std::sync::Arc;

use zester_config::{GitRemote, RefType};
use zester_fileserver::git::{Remotes, Wait};
use zester_fileserver::{Files, Layer};
use zester_sls::Pillar;
use zester_state::prelude::*;

use super::pillar::Asked;
use crate::PillarRequest;

const ASKED_FOR: &str = "__env__";

/// All of a job's pillars come from the same commits.
#[derive(Default)]
struct Seen(OnceCell<Arc<Remotes>>);

/// A remote that has a part in this request.
struct Part<'a> {
    remote: &'a GitRemote,
    /// Among all the pillar's remotes.
    index: usize,
    /// The branch or the tag.
    target: &'a str,
    environment: &'a str,
}

/// `entry` counts the `git` entries of `ext_pillar`.
pub fn pillar(asked: &Asked, entry: usize) -> Result<Pillar> {
    let (sources, seen) = (&asked.cx.settings.sources, asked.cx.job_memory::<Seen>());
    let remotes = seen.0.get_or_init(|| Remotes::new(sources.clone(), Wait::ForFirstFetch));
    let Some(own) = sources.git_pillar.get(entry).filter(|own| !own.is_empty()) else { fail!("it lists no remote") };
    let first: usize = sources.git_pillar.iter().take(entry).map(Vec::len).sum();
    let parts = own.iter().zip(first..).map(|(it, index)| part(asked, it, index));
    let parts: Vec<_> = parts.filter(|it| asked.request.pillarenv.is_none_or(|only| only == it.environment)).collect();
    let (mut layers, mut gap) = gather(asked, remotes, &parts)?;
    if gap.is_some() {
        parts.iter().try_for_each(|part| remotes.refetch_for_pillar(part.index))?;
        (layers, gap) = gather(asked, remotes, &parts)?;
    }
    if let Some(Part { remote, target, .. }) = gap {
        fail!("the remote '{}' has no branch or tag '{target}', and no `fallback` that it has", remote.id);
    }
    let includes = asked.cx.opts.get("git_pillar_includes").is_none_or(|flag| flag.is_true());
    let mut all = Pillar::default();
    for (part, layer) in layers.iter().filter(|(_, layer)| !layer.is_mounted()) {
        let is_beside = |other: &Part| includes && other.index != part.index && other.environment == part.environment;
        let others = layers.iter().filter(|(other, _)| is_beside(other)).map(|(_, layer)| layer);
        asked.merge(&mut all, compile(asked, part, [layer].into_iter().chain(others).cloned().collect())?);
    }
    Ok(all)
}

fn part<'a>(asked: &'a Asked, remote: &'a GitRemote, index: usize) -> Part<'a> {
    let (wanted, is_dynamic) = (asked.environment(), remote.branch == ASKED_FOR);
    let target = match remote.all_saltenvs.as_deref() {
        _ if !is_dynamic => &remote.branch,
        Some(for_all) => for_all,
        None if wanted == "base" => &remote.base,
        None => wanted,
    };
    let environment = match remote.env.as_deref() {
        _ if is_dynamic && remote.all_saltenvs.is_some() => wanted,
        Some(ASKED_FOR) => wanted,
        Some(named) => named,
        None if target == remote.base => "base",
        None => target,
    };
    Part { remote, index, target, environment }
}

type Layers<'a> = Vec<(&'a Part<'a>, Arc<Layer>)>;

/// The parts that have their ref, and the first that lacks it and must not. One remote may lack an environment that
/// another, or `pillar_roots`, has.
fn gather<'a>(asked: &Asked, remotes: &Remotes, parts: &'a [Part]) -> Result<(Layers<'a>, Option<&'a Part<'a>>)> {
    let is_chosen_by_minion = |Part { remote, target, .. }: &Part| {
        remote.branch == ASKED_FOR && remote.all_saltenvs.is_none() && *target != remote.base
    };
    let (mut layers, mut lacking) = (Layers::new(), Vec::new());
    for part in parts {
        let Part { remote, index, target, .. } = part;
        // An old commit may give a minion what it has lost the right to.
        let kinds = remote.ref_types.iter().copied().filter(|kind| *kind != RefType::Sha || !is_chosen_by_minion(part));
        match remotes.pillar_layer(*index, target, &kinds.collect::<Vec<_>>())? {
            Some(layer) if layer.exists() => layers.push((part, layer)),
            Some(_) => fail!("the remote '{}' has no folder '{}' at '{target}'", remote.id, remote.root),
            None => lacking.push(part),
        }
    }
    let is_elsewhere = |part: &Part| {
        layers.iter().any(|(other, _)| other.environment == part.environment)
            || asked.cx.settings.pillar_roots.iter().any(|(name, _)| name == part.environment)
    };
    let gap = lacking.into_iter().find(|part| !(is_chosen_by_minion(part) && is_elsewhere(part)));
    Ok((layers, gap))
}

fn compile(asked: &Asked, part: &Part, layers: Vec<Arc<Layer>>) -> Result<Pillar> {
    let request = PillarRequest { saltenv: Some(part.environment), overrides: &Dict::new(), ..*asked.request };
    let cx = crate::pillar::scope(asked.cx, Files::of_layers(part.environment, layers), &request);
    let only_this = PillarRequest { pillarenv: Some(part.environment), ..request }.for_tree();
    let mut pillar = crate::pillar::tree(&cx, &request)?.compile_pillar(&only_this);
    pillar.errors.iter_mut().for_each(|error| error.notes.push(format!("in the git pillar '{}'", part.remote.id)));
    Ok(pillar)
}
