use zester_state::prelude::*;

/// Sends an event to the master. Without a master it returns `False`.
#[function("event.fire_master", unsupported = "preload")]
fn fire_master(cx: &Context, data: Value, tag: String) -> Result<bool> {
    let Some(master) = &cx.sources.master else {
        cx.warn(format!("the event {tag} was not sent: this run has no master"));
        return Ok(false);
    };
    master.request("_minion_event", dict! { "tag" => tag, "data" => data, "pretag" => Value::None }).map(|_| true)
}

/// Sends an event to the master, with `data` and any other named arguments as its data.
#[function("event.send", unsupported = "preload")]
fn send(
    cx: &Context,
    tag: String,
    data: Option<Dict>,
    /// `True` to add the environment, or a list of variables.
    with_env: Option<Value>,
    /// `True` to add the grains, or a list of names.
    with_grains: Option<Value>,
    /// `True` to add the pillar, or a list of names.
    with_pillar: Option<Value>,
    /// Adds `saltenv` and `pillarenv`.
    #[param(default)]
    with_env_opts: bool,
    #[param(rest)] kwargs: Dict,
) -> Result<bool> {
    let event = Dict::new();
    let add = |name: &str, wanted: Option<Value>, all: &dyn Fn() -> Result<Dict>| -> Result<()> {
        let Some(wanted) = wanted.filter(Value::is_true) else { return Ok(()) };
        let all = all()?;
        let chosen = |names: Vec<Value>| names.iter().filter_map(|name| Some((name, all.lookup(name)?))).collect();
        event.insert(name, wanted.to_vec().map_or_else(|| all.clone(), chosen));
        Ok(())
    };
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    add("environ", with_env, &|| Ok(std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()))?;
    add("grains", with_grains, &|| Ok(cx.grains()))?;
    add("pillar", with_pillar, &|| cx.pillar())?;
    if with_env_opts {
        event.extend(["saltenv", "pillarenv"].map(|name| (name.into(), cx.opts.get(name).into())));
    }
    event.extend(kwargs.iter().chain(data.unwrap_or_default().iter()));
    fire_master(cx, event.into(), tag)
}
