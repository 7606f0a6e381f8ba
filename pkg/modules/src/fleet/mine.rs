//! Data that minions publish for each other through the master.

use zester_state::prelude::*;
use zester_target::{DELIMITER, Subject, Target};

/// One entry of `mine_functions`, or the arguments of `mine.send`.
struct Definition {
    name: String,
    args: Vec<Value>,
    kwargs: Dict,
}

impl Definition {
    /// A mapping of named arguments, or a list of arguments and such mappings.
    fn parse(name: &Value, definition: &Value) -> Self {
        let items = definition.to_vec().or_else(|| definition.as_dict().map(|_| vec![definition.clone()]));
        let (named, args): (Vec<_>, _) =
            items.unwrap_or_default().into_iter().partition(|item| item.as_dict().is_some());
        Self {
            name: name.to_string(),
            args,
            kwargs: named.iter().filter_map(Value::as_dict).flat_map(Dict::iter).collect(),
        }
    }

    /// The function's value, and which minions may read it if not all.
    fn evaluate(&self, cx: &Scope) -> Result<(Value, Option<Dict>)> {
        let kwargs = self.kwargs.shallow_copy();
        let [function, readers, kind] =
            ["mine_function", "allow_tgt", "allow_tgt_type"].map(|name| kwargs.remove(name).filter(Value::is_true));
        let function = function.map_or_else(|| self.name.clone(), |function| function.to_string());
        let value = cx
            .call(&function, self.args.clone(), &kwargs)
            .map_err(|error| error.context(format!("the mine function {}", self.name)))?;
        Ok((
            value,
            readers.map(|readers| dict! { "allow_tgt" => readers, "allow_tgt_type" => kind.unwrap_or("glob".into()) }),
        ))
    }

    /// As the master stores it.
    fn entry(&self, cx: &Scope) -> Result<Value> {
        let (value, readers) = self.evaluate(cx)?;
        let Some(limited) = readers else { return Ok(value) };
        limited.extend(dict! { "__data__" => value, "__saltmine_acl__" => 1 }.iter());
        Ok(limited.into())
    }
}

/// The pillar's definitions, overridden by the settings' own.
fn configured(cx: &Context) -> Result<Dict> {
    let sources = [cx.pillar()?.get("mine_functions"), cx.opts.get("mine_functions")];
    Ok(sources.iter().flatten().filter_map(Value::as_dict).flat_map(Dict::iter).collect())
}

fn tell_master(cx: &Context, command: &str, fields: Dict) -> Result<bool> {
    let Some(master) = &cx.sources.master else { fail!("the mine is kept on the master, and this run has none") };
    Ok(master.request(command, fields)?.as_bool() != Some(false))
}

/// Runs the `mine_functions` of the settings and the pillar, and sends their values to the master.
#[function("mine.update")]
fn update(
    cx: &Scope,
    /// Drops this minion's other entries.
    #[param(default)]
    clear: bool,
    /// Definitions, or a list of function names, in place of the configured ones.
    mine_functions: Option<Value>,
) -> Result<Option<bool>> {
    let definitions = match mine_functions {
        None => configured(cx)?,
        Some(Value::Dict(definitions)) => definitions,
        Some(names) => {
            names.to_vec().unwrap_or_else(|| vec![names]).iter().map(|name| (name.to_string(), ())).collect()
        }
    };
    if definitions.is_empty() || cx.sources.master.is_none() {
        return Ok(None);
    }
    let (data, mut failures) = (Dict::new(), Vec::new());
    for (name, definition) in definitions.iter() {
        match Definition::parse(&name, &definition).entry(cx) {
            Ok(entry) => _ = data.insert(name, entry),
            Err(error) => failures.push(error.message),
        }
    }
    let is_stored = tell_master(cx, "_mine", dict! { "data" => data, "clear" => clear })?;
    if failures.is_empty() { Ok(Some(is_stored)) } else { Err(Error::new(failures.join("; "))) }
}

/// Runs the function `name`, or `mine_function`, and stores its value as `name`. `allow_tgt` limits who may read it.
#[function("mine.send")]
fn send(cx: &Scope, name: String, #[param(variadic)] args: Vec<Value>, #[param(rest)] kwargs: Dict) -> Result<bool> {
    let definition = Definition { name, args, kwargs };
    tell_master(cx, "_mine", dict! { "data" => dict! { &definition.name => definition.entry(cx)? }, "clear" => false })
}

/// What the minions that match `tgt` have stored as `fun`, by minion; for several names, by name and then minion.
#[function("mine.get")]
fn get(
    cx: &Scope,
    tgt: Value,
    fun: Value,
    #[param(default = "glob", alias = "expr_form")] tgt_type: String,
    /// Leaves this minion out.
    #[param(default)]
    exclude_minion: bool,
) -> Result<Value> {
    let found = match &cx.sources.master {
        Some(master) => master.request("_mine_get", dict! { "tgt" => tgt, "fun" => fun, "tgt_type" => tgt_type })?,
        None => own_entries(cx, &tgt, &fun, &tgt_type)?.into(),
    };
    if let Some(found) = found.as_dict().filter(|_| exclude_minion) {
        found.remove(&cx.settings.id);
    }
    Ok(found)
}

/// Without a master the mine is this host's own `mine_functions`, run now.
fn own_entries(cx: &Scope, target: &Value, names: &Value, kind: &str) -> Result<Dict> {
    let (id, found) = (cx.settings.id.as_str(), Dict::new());
    let target = Target::from_value(target, kind.parse()?, &cx.settings.nodegroups, DELIMITER)?;
    if !target.matches(&Subject { id, grains: &cx.grains(), pillar: &cx.pillar()? }) {
        return Ok(found);
    }
    let wanted = names.to_vec().unwrap_or_else(|| names.to_string().split(',').map(Value::from).collect());
    for (name, definition) in configured(cx)?.iter().filter(|(name, _)| wanted.contains(name)) {
        let by_minion = dict! { id => Definition::parse(&name, &definition).evaluate(cx)?.0 };
        if wanted.len() == 1 && names.as_str().is_some() {
            return Ok(by_minion);
        }
        found.insert(name, by_minion);
    }
    Ok(found)
}

/// Removes one of this minion's entries.
#[function("mine.delete")]
fn delete(cx: &Context, fun: String) -> Result<bool> {
    tell_master(cx, "_mine_delete", dict! { "fun" => fun })
}

/// Removes all of this minion's entries.
#[function("mine.flush")]
fn flush(cx: &Context) -> Result<bool> {
    tell_master(cx, "_mine_flush", Dict::new())
}
