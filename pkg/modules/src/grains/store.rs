//! The `grains` file in the configuration folder, and the functions that change it.

use zester_host::files::{Attributes, Content};
use zester_state::prelude::*;
use zester_value::{text, yaml};

/// A path such as `roles:web`.
pub struct Key(Vec<String>);

impl Key {
    pub fn new(path: &str, delimiter: &str) -> Self {
        Self(if delimiter.is_empty() {
            vec![path.to_owned()]
        } else {
            path.split(delimiter).map(str::to_owned).collect()
        })
    }

    pub fn read(&self, cx: &Context) -> Option<Value> {
        self.0.iter().try_fold(Value::from(cx.grains()), |at, part| at.traverse(part, ""))
    }

    /// The top-level grain with this key set to `value`, or with `None` removed.
    pub fn with(&self, cx: &Context, value: Option<Value>, force: bool) -> Result<Update> {
        let is_container = |value: &Value| matches!(value, Value::List(_) | Value::Dict(_));
        if let Some(old) = self.read(cx).filter(|old| !force && !old.is_none())
            && (is_container(&old) || value.as_ref().is_some_and(is_container))
        {
            fail!(
                "The key '{}' exists, and it or the given value is a dict or a list. Use 'force=True' to overwrite.",
                self.0.join(":")
            );
        }
        let Some((name, inner)) = self.0.split_first() else { fail!("a grain needs a name") };
        Ok(Update { name: name.clone(), value: replaced(cx.grains().get(name), inner, value, force)? })
    }
}

fn replaced(old: Option<Value>, path: &[String], value: Option<Value>, force: bool) -> Result<Option<Value>> {
    let Some((part, rest)) = path.split_first() else { return Ok(value) };
    let parent = match old {
        Some(Value::Dict(parent)) => parent.shallow_copy(),
        Some(old) if !force && old.is_true() && old != part.as_str() => {
            fail!("The grain above '{part}' is {}, not a mapping. Use 'force=True' to overwrite.", old.kind())
        }
        _ => Dict::new(),
    };
    match replaced(parent.get(part), rest, value, force)? {
        Some(child) => parent.insert(part, child),
        None => parent.remove(part),
    };
    Ok(Some(parent.into()))
}

/// A top-level grain's new value, or `None` to remove it.
pub struct Update {
    pub name: String,
    pub value: Option<Value>,
}

impl Update {
    pub fn store(self, cx: &Context, host: Writer) -> Result<Dict> {
        let path = cx.settings.config_dir.join("grains");
        let read =
            || -> Result<Value> { Ok(yaml::load(text::decode(&host.read_if_present(&path)?.unwrap_or_default())?)?) };
        let stored = match read().map_err(|error| error.context(path.display()))? {
            Value::Dict(stored) => stored,
            Value::None => Dict::new(),
            other => fail!("{} holds {}, not a mapping", path.display(), other.kind()),
        };
        let change = |grains: &Dict| match &self.value {
            Some(value) => grains.insert(&self.name, value),
            None => grains.remove(&self.name),
        };
        change(&stored);
        host.make_parents(&path, Attributes::default())?;
        host.write(
            &path,
            Content::Bytes(yaml::dump(&stored.into(), &yaml::DumpOptions::block())?.as_bytes()),
            Attributes::default(),
        )?;
        change(&cx.grains());
        Ok(dict! { self.name => self.value })
    }
}

/// The items of the list at `key`. With `convert`, another value counts as a list of one.
pub fn items_at(cx: &Context, key: &Key, convert: bool) -> Result<Vec<Value>> {
    match key.read(cx).unwrap_or_default() {
        Value::List(list) => Ok(list.to_vec()),
        other if !other.is_true() => Ok(Vec::new()),
        other if convert => Ok(vec![other]),
        _ => fail!("Grain {} is not a valid list", key.0.join(":")),
    }
}

/// Sets a top-level grain.
#[function("grains.setval", no_effect = "refresh_pillar")]
fn setval(cx: &Scope, key: String, val: Value, #[param(default)] destructive: bool) -> Result<Dict> {
    Update { name: key, value: Some(val).filter(|value| !(destructive && value.is_none())) }.store(cx, cx.writer()?)
}

/// Sets several top-level grains.
#[function("grains.setvals", no_effect = "refresh_pillar")]
fn setvals(cx: &Scope, grains: Dict, #[param(default)] destructive: bool) -> Result<Dict> {
    grains.iter().try_for_each(|(key, value)| setval(cx, key.to_string(), value, destructive).map(drop))?;
    Ok(grains)
}

/// Sets a grain by its path.
#[function("grains.set")]
fn set(
    cx: &Scope,
    key: String,
    #[param(default = "")] val: Value,
    #[param(default)] force: bool,
    #[param(default)] destructive: bool,
    #[param(default = ":")] delimiter: String,
) -> Result<Dict> {
    let (key, value) = (Key::new(&key, &delimiter), Some(val).filter(|value| !(destructive && value.is_none())));
    if key.read(cx) == value {
        return Ok(dict! { "comment" => "Grain is already set", "changes" => Dict::new(), "result" => true });
    }
    Ok(dict! { "comment" => "", "changes" => key.with(cx, value, force)?.store(cx, cx.writer()?)?, "result" => true })
}

/// Sets a grain to nothing, or with `destructive` removes it.
#[function("grains.delval")]
fn delval(cx: &Scope, key: String, #[param(default)] destructive: bool, #[param(default)] force: bool) -> Result<Dict> {
    set(cx, key, Value::None, force, destructive, ":".to_owned())
}

/// Removes a grain.
#[function("grains.delkey")]
fn delkey(cx: &Scope, key: String, #[param(default)] force: bool) -> Result<Dict> {
    delval(cx, key, true, force)
}

/// Adds to a grain that is a list.
#[function("grains.append")]
fn append(
    cx: &Scope,
    key: String,
    val: Vec<Value>,
    #[param(default)] convert: bool,
    #[param(default = ":")] delimiter: String,
) -> Result<Dict> {
    let key = Key::new(&key, &delimiter);
    let items = items_at(cx, &key, convert)?;
    let all = items.iter().chain(val.iter().filter(|item| !items.contains(item))).collect();
    key.with(cx, Some(all), true)?.store(cx, cx.writer()?)
}

/// Removes from a grain that is a list.
#[function("grains.remove")]
fn remove(cx: &Scope, key: String, val: Value, #[param(default = ":")] delimiter: String) -> Result<Dict> {
    let key = Key::new(&key, &delimiter);
    let kept = items_at(cx, &key, false)?.into_iter().filter(|item| *item != val).collect();
    key.with(cx, Some(kept), true)?.store(cx, cx.writer()?)
}
