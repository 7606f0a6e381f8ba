//! From an event and the reactor's files to what the master is to do.

mod declaration;

use std::path::Path;

use declaration::Declaration;
use zester_fileserver::SaltUrl;
use zester_render::Source;
use zester_state::prelude::*;
use zester_state::{Mode, Nesting};
use zester_value::{MAX_DEPTH, text};
use zester_wire::operator::{Event, HOOK_TAG};
use zester_wire::worker::Reaction;

/// What YAML takes for the end of a line.
const LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

struct File {
    name: String,
    saltenv: String,
    bytes: std::sync::Arc<[u8]>,
}

/// The reactions in order, and a line for each file or reaction that gives none.
pub fn render(cx: &Scope, references: &[String], event: &Event, is_untrusted: bool) -> (Vec<Reaction>, Vec<String>) {
    let (mut declarations, mut faults) = (Vec::<Declaration>::new(), Vec::new());
    for file in references.iter().flat_map(|reference| File::all(cx, reference)) {
        match file.and_then(|file| file.react(cx, event, is_untrusted)) {
            Ok(more) => {
                // As in Salt, a later file's ID replaces an earlier one's.
                declarations.retain(|earlier| more.iter().all(|later| later.id != earlier.id));
                declarations.extend(more);
            }
            Err(error) => faults.push(error.message),
        }
    }
    declarations.sort_by_key(Declaration::rank);
    let reactions = declarations
        .iter()
        .filter_map(|it| it.reaction(cx).map_err(|error| faults.push(error.context(&it.place).message)).ok());
    (reactions.collect(), faults)
}

impl File {
    /// A `salt://` URL, or a glob on paths.
    fn all(cx: &Context, reference: &str) -> Vec<Result<Self>> {
        let missing = || Error::new(format_args!("the reactor's file {reference} does not exist"));
        if let Some(SaltUrl { path, saltenv }) = SaltUrl::parse(reference) {
            let saltenv = saltenv.unwrap_or("base");
            let bytes = cx.files().read(path, saltenv).map_err(Error::from).and_then(|found| found.ok_or_else(missing));
            return vec![bytes.map(|bytes| Self { name: path.into(), saltenv: saltenv.into(), bytes })];
        }
        let read = |path: &Path| {
            Ok(Self { name: path.display().to_string(), saltenv: "base".into(), bytes: cx.host.read(path)?.into() })
        };
        match zester_config::expand_glob(reference.as_ref()) {
            Ok(paths) if paths.is_empty() => vec![Err(missing())],
            Ok(paths) => paths.iter().map(|path| read(path)).collect(),
            Err(error) => vec![Err(error.into())],
        }
    }

    fn declarations(&self, cx: &Scope, tag: &str, data: Value) -> Result<Vec<Declaration>> {
        let text = text::decode(&self.bytes).map_err(|error| Error::new(error).context(&self.name))?;
        let variables = cx.template_variables()?;
        variables.extend(dict! { "tag" => tag, "data" => data, "sls" => "", "saltenv" => &self.saltenv }.iter());
        let pipe = cx.opts.get("renderer").unwrap_or_default().to_string();
        let source = Source { name: &self.name, saltenv: &self.saltenv, text };
        Declaration::all_in(&cx.renderer()?.document(source, &pipe, &variables, cx).map_err(Error::new)?, &self.name)
    }

    /// A template that writes a value out bare lets a line break in it start a reaction of the sender's own. So the
    /// reactions have to be those that the same text on one line would give.
    fn react(&self, cx: &Scope, Event { tag, data }: &Event, is_untrusted: bool) -> Result<Vec<Declaration>> {
        let declarations = self.declarations(cx, tag, data.deep_copy())?;
        if !is_untrusted || declarations.is_empty() {
            return Ok(declarations);
        }
        let (flat_tag, flat) = (tag.replace(LINE_BREAKS, " "), on_one_line(data, 0));
        // A webhook's body is there to have its signature checked.
        if let Some((flat, body)) = flat.as_dict().zip(data.get("body")).filter(|_| tag.starts_with(HOOK_TAG)) {
            flat.insert("body", body);
        }
        let cx = &cx.nested(Nesting { mode: Mode::Test, ..Nesting::default() });
        let outline = |all: &[Declaration]| all.iter().map(Declaration::outline).collect::<Vec<_>>();
        if (flat == *data && flat_tag == *tag)
            || self.declarations(cx, &flat_tag, flat).is_ok_and(|it| outline(&it) == outline(&declarations))
        {
            return Ok(declarations);
        }
        fail!(
            "{}: a line break in the event's data changes the reactions, so none is run. Write the data out with `| json`",
            self.name
        )
    }
}

fn on_one_line(value: &Value, depth: usize) -> Value {
    let inner = |value: &Value| on_one_line(value, depth + 1);
    match (value, value.to_vec()) {
        _ if depth > MAX_DEPTH => Value::None,
        (Value::Str(text), _) => text.replace(LINE_BREAKS, " ").into(),
        (Value::Dict(dict), _) => dict.iter().map(|(key, value)| (inner(&key), inner(&value))).collect::<Dict>().into(),
        (_, Some(items)) => items.iter().map(inner).collect(),
        _ => value.clone(),
    }
}
