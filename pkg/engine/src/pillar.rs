//! A minion's pillar: asked of the master, or compiled here from the pillar roots.

use std::rc::Rc;
use std::sync::LazyLock;

use zester_config::{MasterSettings, MinionSettings};
use zester_fileserver::Files;
use zester_sls::{Pillar, Tree};
use zester_state::{Decryptions, Error, Result, Scope, Sources, Ticket};
use zester_value::{Dict, Value, dict, msgpack, secret};

use crate::external::with_external_pillars;

/// Among a scope's `opts`, the renderer that decrypts its overrides.
pub(crate) const ENCRYPTION: &str = "pillar_enc";

/// What a minion asks of the master.
#[derive(Clone, Copy)]
pub struct PillarRequest<'a> {
    pub id: &'a str,
    pub grains: &'a Dict,
    pub saltenv: Option<&'a str>,
    pub pillarenv: Option<&'a str>,
    pub overrides: &'a Dict,
}

/// On the master, on a [large stack](crate::on_large_stack). Faults are logged here and listed under `_errors`.
pub fn compile_pillar(master: &MasterSettings, request: &PillarRequest) -> Dict {
    let hides_causes = master.raw.get("pillar_safe_render_error").is_none_or(|flag| flag.is_true());
    let cx = minion_on_master(master, request);
    match compile(&cx, &PillarRequest { grains: &cx.grains(), ..*request }) {
        Ok(pillar) => {
            pillar.errors.iter().for_each(|error| tracing::error!(minion = request.id, "pillar: {error}"));
            with_decryptions(pillar.into_dict(hides_causes), &cx.job_memory())
        }
        Err(error) => dict! { "_errors" => vec![error.message] },
    }
}

/// The merged top files of the master's pillar roots.
pub(crate) fn top_on_master(master: &MasterSettings, request: &PillarRequest) -> Result<Dict> {
    let cx = scope(&minion_on_master(master, request), Files::of_roots(master.pillar_roots.clone()), request);
    let top = tree(&cx, &PillarRequest { grains: &cx.grains(), ..*request })?.pillar_top(&request.for_tree());
    top.map_err(|errors| Error::new(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")))
}

fn minion_on_master(master: &MasterSettings, request: &PillarRequest) -> Scope {
    let raw = master.raw.shallow_copy();
    raw.extend(dict! { "id" => request.id, "saltenv" => request.saltenv, "pillarenv" => request.pillarenv }.iter());
    let settings = MinionSettings {
        id: request.id.to_owned(),
        pillar_roots: master.pillar_roots.clone(),
        file_roots: master.file_roots.clone(),
        sources: master.sources.clone(),
        python: master.python.clone(),
        nodegroups: master.nodegroups.clone(),
        age_identity: master.age_identity.clone(),
        raw,
        ..MinionSettings::default()
    };
    // A minion names its own grains, but not who it is.
    let grains = request.grains.shallow_copy();
    grains.insert("id", request.id);
    let cx = crate::Engine::new(settings, None).job(Ticket::default(), None).scope();
    cx.set_grains(Some(grains));
    cx
}

/// Adds why a secret could not be decrypted, which gives nothing away, and which values are secrets.
fn with_decryptions(pillar: Dict, decryptions: &Decryptions) -> Dict {
    if let Some(Value::List(errors)) = pillar.get("_errors") {
        decryptions
            .failures
            .take()
            .into_iter()
            .for_each(|cause| errors.push(format!("A secret cannot be decrypted: {cause}")));
    }
    // A value that a later file replaced is not this minion's to know.
    let (mut texts, packed) =
        (decryptions.texts.take(), std::cell::LazyCell::new(|| msgpack::pack(&pillar.clone().into())));
    texts.retain(|text| String::from_utf8_lossy(&packed).contains(text.trim()));
    pillar.extend((!texts.is_empty()).then(|| (secret::PILLAR_KEY.into(), texts.into())));
    pillar
}

pub(crate) fn load(cx: &Scope) -> Result<Dict> {
    let [saltenv, pillarenv] = ["saltenv", "pillarenv"].map(|name| cx.opts.get(name).unwrap_or_default());
    let (saltenv, pillarenv) = (saltenv.as_str(), pillarenv.as_str());
    let decrypt = |renderer: Value| cx.decrypted(&cx.pillar_overrides().clone().into(), &renderer.to_string());
    let decrypted = cx.opts.get(ENCRYPTION).map(decrypt).transpose()?;
    let (grains, overrides) =
        (&cx.grains(), decrypted.as_ref().and_then(Value::as_dict).unwrap_or(cx.pillar_overrides()));
    match &cx.sources.master {
        Some(master) => master.pillar(grains, saltenv, pillarenv, overrides),
        None => {
            let request = PillarRequest { id: &cx.settings.id, grains, saltenv, pillarenv, overrides };
            Ok(compile(cx, &request)?.into_dict(false))
        }
    }
}

pub(crate) fn compile(outer: &Scope, request: &PillarRequest) -> Result<Pillar> {
    let setting = |name| outer.settings.raw.get(name).filter(Value::is_true);
    let usual = setting("pillarenv").map(|name| name.to_string());
    let from_saltenv = request.saltenv.filter(|_| setting("pillarenv_from_saltenv").is_some());
    let request = &PillarRequest { pillarenv: request.pillarenv.or(from_saltenv).or(usual.as_deref()), ..*request };
    let cx = scope(outer, Files::of_roots(outer.settings.pillar_roots.clone()), request);
    let (tree, own) = (tree(&cx, request)?, request.for_tree());
    let pillar = with_external_pillars(&cx, request, |pillar| Tree { pillar, ..tree }.compile_pillar(&own));
    pillar.warnings.iter().for_each(|warning| tracing::warn!(minion = request.id, "pillar: {warning}"));
    Ok(pillar)
}

/// Pillar templates get a scope of their own, whose files are those of the pillar.
pub(crate) fn scope(outer: &Scope, files: Files, request: &PillarRequest) -> Scope {
    let (files, grains) = (Rc::new(files), outer.sources.grains);
    let cx = outer.with_sources(Sources { files, master: None, grains, pillar: |_| Ok(Dict::new()) });
    cx.opts.extend(dict! { "saltenv" => request.saltenv, "pillarenv" => request.pillarenv }.iter());
    cx
}

/// The pillar tree of such a scope.
pub(crate) fn tree<'a>(cx: &'a Scope, request: &PillarRequest<'a>) -> Result<Tree<'a>> {
    static NOTHING: LazyLock<Dict> = LazyLock::new(Dict::new);
    let PillarRequest { id, grains, .. } = *request;
    Ok(Tree {
        files: cx.files(),
        renderer: cx.renderer()?,
        environment: cx,
        id,
        grains,
        pillar: &NOTHING,
        opts: &cx.opts,
    })
}

impl PillarRequest<'_> {
    pub(crate) fn for_tree(&self) -> zester_sls::PillarRequest {
        zester_sls::PillarRequest {
            pillarenv: self.pillarenv.map(str::to_owned),
            saltenv: self.saltenv.map(str::to_owned),
            overrides: Some(self.overrides.clone()),
        }
    }
}

/// The faults of a pillar that did not compile in full.
pub(crate) fn errors(pillar: &Dict) -> Vec<String> {
    pillar.get("_errors").and_then(|errors| errors.to_vec()).unwrap_or_default().iter().map(Value::to_string).collect()
}
