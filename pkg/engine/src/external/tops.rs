//! `master_tops`.

use zester_python::Kind;
use zester_state::prelude::*;

use super::{Source, command, saltclass};

/// The SLS names that they assign, by environment.
pub fn tops(cx: &Scope) -> Result<Dict> {
    let (assigned, Some(sources)) = (Dict::new(), cx.opts.get("master_tops").filter(Value::is_true)) else {
        return Ok(Dict::new());
    };
    let Value::Dict(sources) = sources else { fail!("master_tops must be a mapping of names to their options") };
    for (name, options) in sources.iter() {
        let source = Source { kind: Kind::Tops, name: &name.to_string() };
        let opts = cx.opts.shallow_copy();
        opts.insert("grains", cx.grains());
        let more = match source.built_in_name(cx) {
            Some("ext_nodes") => command::ext_nodes(cx, &options).map_err(|cause| source.failed(cause)),
            Some("saltclass") => saltclass::top(cx, &options, opts).map_err(|cause| source.failed(cause)),
            _ => source.ask_python(cx, Vec::new(), &dict! { "opts" => opts, "grains" => cx.grains() }),
        };
        zester_value::merge::update(&assigned, &more?, true);
    }
    Ok(assigned)
}
