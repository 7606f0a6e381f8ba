//! What the master does with an engine, besides compiling pillar.

use zester_config::{MasterSettings, MinionSettings};
use zester_render::{Document, Source};
use zester_state::{Error, Result, Scope, Ticket};
use zester_value::{Dict, Value, dict};

use crate::{Engine, PillarRequest, compile_pillar, external};

/// Settings that read the master's trees as the minion `id`.
pub(crate) fn settings_for(master: &MasterSettings, id: &str) -> MinionSettings {
    let raw = master.raw.shallow_copy();
    raw.insert("id", id);
    MinionSettings {
        id: id.to_owned(),
        file_roots: master.file_roots.clone(),
        sources: master.sources.clone(),
        python: master.python.clone(),
        nodegroups: master.nodegroups.clone(),
        raw,
        ..MinionSettings::default()
    }
}

/// A scope with a Python worker of its own, and no journal.
fn scope(settings: MinionSettings, grains: Option<&Dict>) -> Scope {
    let cx = Engine::new(settings, None).job(Ticket::default(), None).scope();
    // A minion names its own grains, but not who it is.
    let grains = grains.map_or_else(|| zester_modules::grains(&cx.settings), Dict::shallow_copy);
    grains.insert("id", &cx.settings.id);
    cx.set_grains(Some(grains));
    cx
}

/// Without the sources of pillar, which a minion's own pillar has been through.
pub(crate) fn without_pillar(mut settings: MinionSettings) -> MinionSettings {
    settings.pillar_roots.clear();
    settings.raw.remove("ext_pillar");
    settings.raw.remove("decrypt_pillar");
    settings
}

/// What `master_tops` assign to a minion, by environment, or else why they cannot, as text.
pub fn master_tops(master: &MasterSettings, id: &str, grains: &Dict) -> Value {
    let assigned = external::tops(&scope(without_pillar(settings_for(master, id)), Some(grains)));
    assigned
        .inspect_err(|error| tracing::error!(minion = id, "{error}"))
        .map_or_else(|it| it.message.into(), Value::from)
}

/// A file of the operator's own, such as a roster, through its renderers. An error quotes none of it.
pub fn render_on_master(master: &MasterSettings, name: &str, text: &str) -> Result<Document> {
    let settings = MinionSettings { age_identity: master.age_identity.clone(), ..settings_for(master, &master.id) };
    let cx = scope(without_pillar(settings), None);
    let source = Source { name, saltenv: "base", text };
    let rendered = cx.renderer()?.document(source, &master.renderer, &cx.template_variables()?, &cx);
    rendered.map_err(|error| Error::new(error.discreet()))
}

/// `state.validate` with a minion's grains and pillar. It runs no command and no execution function in Python.
pub fn validate_as(master: &MasterSettings, id: &str, grains: &Dict, args: Vec<Value>, kwargs: &Dict) -> Result<Value> {
    let [saltenv, pillarenv] = ["saltenv", "pillarenv"].map(|name| kwargs.get(name).unwrap_or_default());
    let request =
        PillarRequest { id, grains, saltenv: saltenv.as_str(), pillarenv: pillarenv.as_str(), overrides: &Dict::new() };
    let kwargs = kwargs.shallow_copy();
    kwargs.extend(dict! { "pillar" => compile_pillar(master, &request) }.iter());
    let settings = MinionSettings { warnings: master.warnings.clone(), ..settings_for(master, id) };
    let cx = scope(without_pillar(settings), Some(grains));
    cx.become_stand_in();
    cx.call("state.validate", args, &kwargs)
}
