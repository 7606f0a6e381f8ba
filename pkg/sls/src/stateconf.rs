//! The `stateconf` renderer: IDs local to a file, a goal state, and parameters that an including file can set.

use zester_pattern::{Flags, Regex};
use zester_render::Document;
use zester_value::{Dict, List, Value, dict};

use crate::low::{direct_kind, is_reverse};

const END_OF_PARAMETERS: &str = r"#\s*-+\s*end of state config\s*-+";

/// Under this name, the variables of a run hold the parameters that files have set through `extend`.
pub(crate) const OVERRIDES: &str = "__stateconf__";

pub(crate) struct Stateconf<'a> {
    sls: &'a str,
    /// The file, with the pipe that `stateconf` wraps on its first line.
    text: String,
    has_start: bool,
    has_goal: bool,
}

impl<'a> Stateconf<'a> {
    /// `None` unless the first line is `#!stateconf [-G] [-s] [DATA . TEMPLATE]`.
    pub fn parse(sls: &'a str, text: &str) -> Result<Option<Self>, String> {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        let mut words = first.strip_prefix("#!").unwrap_or_default().split_whitespace();
        if words.next() != Some("stateconf") {
            return Ok(None);
        }
        let (options, pipe): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('-'));
        let letters = options.concat().replace('-', "");
        if let Some(letter) = letters.chars().find(|letter| !"Gs".contains(*letter)) {
            return Err(format!("the stateconf option -{letter} is not supported"));
        }
        let text = match pipe[..] {
            [] => format!("#!jinja|yaml\n{rest}"),
            [data, ".", template] => format!("#!{template}|{data}\n{rest}"),
            _ => return Err("stateconf takes two renderers, as in `yaml . jinja`".to_owned()),
        };
        Ok(Some(Self { sls, text, has_start: letters.contains('s'), has_goal: !letters.contains('G') }))
    }

    /// The parameters are read first, and become variables for the whole file.
    pub fn render<E>(&self, variables: &Dict, render: impl Fn(&str) -> Result<Document, E>) -> Result<Document, E> {
        let overrides = variables.get(OVERRIDES).and_then(|all| all.as_dict().cloned()).unwrap_or_default();
        let folder = self.sls.rsplit_once('.').map_or(self.sls, |(folder, _)| folder);
        variables.insert("sls_dir", folder.replace('.', "/"));
        if let Some(head) = self.head() {
            for (id, own) in parameters(&render(head)?.value) {
                own.extend(entries(&overrides.get(&self.absolute(&id)).unwrap_or_default()));
                variables.insert(id.trim_start_matches('.'), own);
            }
        }
        let mut document = render(&self.text)?;
        let Value::Dict(states) = &document.value else { return Ok(document) };
        let states = self.with_bounds(states);
        if let Some(Value::Dict(extensions)) = states.get("extend") {
            let extensions = Value::from(self.renamed(&extensions, false));
            overrides.extend(parameters(&extensions).map(|(id, given)| (id.into(), given.into())));
            states.insert("extend", extensions);
        }
        document.value = self.renamed(&states, true).into();
        Ok(document)
    }

    fn head(&self) -> Option<&str> {
        let marker = Regex::new(END_OF_PARAMETERS, Flags::default()).ok()?;
        let mut lines = self.text.split_inclusive('\n');
        let length = lines.by_ref().take_while(|line| !matches!(marker.search(line), Ok(Some(_)))).map(str::len).sum();
        self.text.get(..length).filter(|_| length < self.text.len())
    }

    /// `.id` is `sls::id`, and `.sibling::id` is a state of another file.
    fn absolute(&self, id: &str) -> String {
        let rest = id.trim_start_matches('.');
        let levels = id.len() - rest.len();
        let parent = |levels: usize| self.sls.rsplitn(levels + 1, '.').nth(levels);
        match (levels, rest.contains("::")) {
            (0, _) => id.to_owned(),
            (_, true) => parent(levels).map_or_else(|| rest.to_owned(), |parent| format!("{parent}.{rest}")),
            (_, false) => format!("{}::{rest}", parent(levels - 1).unwrap_or_default()),
        }
    }

    /// Adds `.start`, which the first state requires, and `.goal`, which requires them all.
    fn with_bounds(&self, states: &Dict) -> Dict {
        let all: Dict = states.iter().map(|(id, body)| (id, in_full(body))).collect();
        let declared = || all.iter().filter(|(id, _)| !matches!(id.as_str(), Some("include" | "exclude" | "extend")));
        let references =
            || declared().flat_map(|(id, body)| calls(&body).map(move |(module, _)| dict! { module => &id }));
        let no_op = |key: &str, targets: Value| dict! { "stateconf.set" => vec![dict! { key => targets }] };
        if self.has_start && !all.contains(".start") {
            all.insert(".start", no_op("require_in", references().take(1).collect()));
        }
        if self.has_goal && !all.contains(".goal") {
            all.insert(".goal", no_op("require", references().collect()));
        }
        all
    }

    /// Local IDs get their full form, and move behind the others.
    fn renamed(&self, states: &Dict, sets_names: bool) -> Dict {
        let (plain, local) = (Dict::ordered(), Dict::new());
        for (id, body) in states.iter() {
            let name = id.as_str().and_then(|id| id.strip_prefix('.'));
            for (module, arguments) in calls(&body) {
                arguments.iter().flat_map(|item| entries(&item)).for_each(|(key, list)| self.retarget(&key, &list));
                let has_name = arguments.iter().any(|item| item.get("name").is_some());
                if let Some(name) = name.filter(|_| sets_names && module != "stateconf" && !has_name) {
                    arguments.push(dict! { "name" => name });
                }
            }
            if name.is_some() {
                local.insert(self.absolute(&id.to_string()), body)
            } else {
                plain.insert(id, body)
            };
        }
        plain.extend(local.iter());
        plain
    }

    fn retarget(&self, key: &Value, targets: &Value) {
        if !key.as_str().is_some_and(|key| key == "use" || is_reverse(key) || direct_kind(key).is_some()) {
            return;
        }
        for target in targets.to_vec().unwrap_or_default().iter().filter_map(Value::as_dict) {
            let local = target.iter().filter(|(_, id)| id.as_str().is_some_and(|id| id.starts_with('.')));
            target.extend(local.map(|(module, id)| (module, self.absolute(&id.to_string()).into())));
        }
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (Value, Value)> + use<> {
    value.as_dict().map(Dict::iter).into_iter().flatten()
}

fn in_full(body: Value) -> Value {
    if body.as_str().is_some() { dict! { body => List::new() }.into() } else { body }
}

/// The module and the list of each call under an ID.
fn calls(body: &Value) -> impl Iterator<Item = (String, List)> + use<> {
    entries(body).filter_map(|(key, list)| Some((key.as_str()?.split('.').next()?.to_owned(), list.as_list()?.clone())))
}

/// The ID and the arguments of each `stateconf` state.
fn parameters(states: &Value) -> impl Iterator<Item = (String, Dict)> + use<> {
    entries(states).filter_map(|(id, body)| {
        let (_, arguments) = calls(&body).find(|(module, _)| module == "stateconf")?;
        Some((id.to_string(), arguments.iter().flat_map(|item| entries(&item)).collect()))
    })
}
