//! A minion's pillar: asked of the master, or compiled here from the pillar roots.

use std::rc::Rc;

use zester_config::{MasterSettings, MinionSettings};
use zester_fileserver::Roots;
use zester_sls::{Pillar, Tree};
use zester_state::{Decryptions, Result, Scope, Sources, Ticket};
use zester_value::{Dict, Value, dict, msgpack, secret};

/// What a minion asks of the master.
pub struct PillarRequest<'a> {
    pub id: &'a str,
    pub grains: &'a Dict,
    pub saltenv: Option<&'a str>,
    pub pillarenv: Option<&'a str>,
    pub overrides: &'a Dict,
}

/// On the master, on a [large stack](crate::on_large_stack). Faults are logged here and listed under `_errors`.
pub fn compile_pillar(master: &MasterSettings, request: &PillarRequest) -> Dict {
    let raw = master.raw.shallow_copy();
    raw.extend(dict! { "id" => request.id, "saltenv" => request.saltenv, "pillarenv" => request.pillarenv }.iter());
    let hides_causes = raw.get("pillar_safe_render_error").is_none_or(|flag| flag.is_true());
    let settings = MinionSettings {
        id: request.id.to_owned(),
        pillar_roots: master.pillar_roots.clone(),
        file_roots: master.file_roots.clone(),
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
    cx.set_grains(Some(grains.clone()));
    match compile(&cx, &PillarRequest { grains: &grains, ..*request }) {
        Ok(pillar) => {
            pillar.errors.iter().for_each(|error| tracing::error!(minion = request.id, "pillar: {error}"));
            with_decryptions(pillar.into_dict(hides_causes), &cx.job_memory())
        }
        Err(error) => dict! { "_errors" => vec![error.message] },
    }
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
    let (grains, overrides) = (&cx.grains(), cx.pillar_overrides());
    match &cx.sources.master {
        Some(master) => master.pillar(grains, saltenv, pillarenv, overrides),
        None => {
            let request = PillarRequest { id: &cx.settings.id, grains, saltenv, pillarenv, overrides };
            Ok(compile(cx, &request)?.into_dict(false))
        }
    }
}

/// Pillar templates get a scope of their own, whose files are the pillar roots.
fn compile(outer: &Scope, request: &PillarRequest) -> Result<Pillar> {
    let files = Rc::new(Roots::new(outer.settings.pillar_roots.clone()));
    let cx =
        outer.with_sources(Sources { files, master: None, grains: outer.sources.grains, pillar: |_| Ok(Dict::new()) });
    let tree = Tree {
        files: cx.files(),
        renderer: cx.renderer()?,
        environment: &cx,
        id: request.id,
        grains: request.grains,
        pillar: &Dict::new(),
        opts: &cx.opts,
    };
    let own = zester_sls::PillarRequest {
        pillarenv: request.pillarenv.map(str::to_owned),
        saltenv: request.saltenv.map(str::to_owned),
        overrides: Some(request.overrides.clone()),
    };
    let pillar = crate::external::with_external_pillars(&cx, request.id, request.overrides, |pillar| {
        Tree { pillar, ..tree }.compile_pillar(&own)
    });
    pillar.warnings.iter().for_each(|warning| tracing::warn!(minion = request.id, "pillar: {warning}"));
    Ok(pillar)
}

/// The faults of a pillar that did not compile in full.
pub(crate) fn errors(pillar: &Dict) -> Vec<String> {
    pillar.get("_errors").and_then(|errors| errors.to_vec()).unwrap_or_default().iter().map(Value::to_string).collect()
}
