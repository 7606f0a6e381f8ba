use zester_state::prelude::*;

/// Sends an event to the master. Without a master it returns `False`.
#[function("event.fire_master")]
fn fire_master(
    cx: &Context,
    data: Value,
    tag: String,
    /// Further fields of the request, beside the data.
    preload: Option<Dict>,
) -> Result<bool> {
    let Some(master) = &cx.sources.master else {
        cx.warn(format!("the event {tag} was not sent: this run has no master"));
        return Ok(false);
    };
    let fields = dict! { "tag" => tag, "data" => data, "jid" => &cx.ticket().id, "pretag" => Value::None };
    fields.extend(preload.unwrap_or_default().iter());
    master.request("_minion_event", fields)?.get("error").map_or(Ok(true), |refusal| Err(Error::new(refusal)))
}

/// Gives the minion an event. It acts on `fire_master` and on the tags that ask for a refresh, and nothing hears others.
#[function("event.fire")]
fn fire(cx: &Context, data: Value, tag: String) -> Result<bool> {
    match tag.as_str() {
        "fire_master" => match data.get("tag") {
            Some(tag) => fire_master(cx, data.get("data").unwrap_or_default(), tag.to_string(), None),
            None => fail!("The data of a fire_master event needs a `tag`"),
        },
        "pillar_refresh" | "grains_refresh" | "module_refresh" | "beacons_refresh" => {
            Ok(cx.query("saltutil.refresh_grains", Vec::new(), &Dict::new())?.is_true())
        }
        "manage_schedule" | "manage_beacons" => {
            fail!("The event {tag} is not supported: call the {} functions", tag.trim_start_matches("manage_"))
        }
        _ => {
            cx.warn(format!("nothing on this minion listens for the event {tag}; event.send reaches the master"));
            Ok(true)
        }
    }
}

#[derive(Params)]
struct Content {
    /// What the event carries.
    data: Option<Dict>,
    /// Further fields of the request, beside the data.
    preload: Option<Dict>,
    /// `True` to add the environment, or a list of variables.
    with_env: Option<Value>,
    /// `True` to add the grains, or a list of names.
    with_grains: Option<Value>,
    /// `True` to add the pillar, or a list of names.
    with_pillar: Option<Value>,
    /// Adds `saltenv` and `pillarenv`.
    #[param(default)]
    with_env_opts: bool,
}

impl Content {
    fn send(&self, cx: &Context, tag: &str, more: &Dict) -> Result<bool> {
        let event = Dict::new();
        let add = |name: &str, wanted: &Option<Value>, all: &dyn Fn() -> Result<Dict>| -> Result<()> {
            let Some(wanted) = wanted.as_ref().filter(|wanted| wanted.is_true()) else { return Ok(()) };
            let all = all()?;
            let chosen = |names: Vec<Value>| names.iter().filter_map(|name| Some((name, all.lookup(name)?))).collect();
            event.insert(name, wanted.to_vec().map_or_else(|| all.clone(), chosen));
            Ok(())
        };
        let environment = || Ok(zester_host::process::environment::variables().into_iter().collect());
        add("environ", &self.with_env, &environment)?;
        add("grains", &self.with_grains, &|| Ok(cx.grains()))?;
        add("pillar", &self.with_pillar, &|| cx.pillar())?;
        if self.with_env_opts {
            event.extend(["saltenv", "pillarenv"].map(|name| (name.into(), cx.opts.get(name).into())));
        }
        event.extend(more.iter().chain(self.data.iter().flat_map(Dict::iter)));
        fire_master(cx, event.into(), tag.to_owned(), self.preload.clone())
    }
}

/// Sends an event to the master, with `data` and any other named arguments as its data.
#[function("event.send")]
fn send(cx: &Context, tag: String, #[param(flatten)] content: Content, #[param(rest)] kwargs: Dict) -> Result<bool> {
    content.send(cx, &tag, &kwargs)
}

/// Sends an event to the master, with `data` and any other arguments as its data. A revert cannot call it back.
#[derive(Params)]
pub struct Send {
    /// The tag.
    name: String,
    #[param(flatten)]
    content: Content,
    /// Count the event as a change.
    #[param(default = true)]
    show_changed: bool,
    /// More data.
    #[param(rest)]
    kwargs: Dict,
}

impl Send {
    fn changes(&self) -> Dict {
        if self.show_changed {
            dict! { "tag" => &self.name, "data" => self.content.data.clone() }
        } else {
            Dict::new()
        }
    }
}

impl State for Send {
    type Change = ();

    const AUDITABLE: bool = false;

    fn check(&self, _: &Context) -> Result<Check<()>> {
        Ok(Check::differs((), "Event would have been fired", self.changes()))
    }

    fn apply(&self, (): (), cx: &Context, _: Writer) -> Result<Report> {
        if !self.content.send(cx, &self.name, &self.kwargs)? {
            fail!("The event was not fired, since this run has no master");
        }
        Ok(Report::new("Event fired", self.changes()))
    }
}

/// As `event.send`, but only when a watched state has changed.
#[derive(Params)]
#[params(no_effect = "sfun")]
pub struct Wait {
    #[param(flatten)]
    send: Send,
}

impl State for Wait {
    type Change = ();

    fn check(&self, _: &Context) -> Result<Check<()>> {
        Ok(Check::holds(""))
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<()>>> {
        self.send.check(cx).map(Some)
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        self.send.apply((), cx, host)
    }
}
