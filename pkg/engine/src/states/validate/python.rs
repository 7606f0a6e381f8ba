//! The faults of a tree's Python, whether or not a state uses it.

use std::collections::BTreeSet;
use std::sync::Arc;

use zester_python::{Fault, ImportError, Kind};
use zester_state::prelude::*;

use super::report::Survey;
use crate::states::sync::NOT_LOADED;

pub fn survey(cx: &Scope, environments: &BTreeSet<Arc<str>>, survey: &mut Survey) -> Result<()> {
    for saltenv in environments {
        for path in cx.files().listing(saltenv)?.files.iter().filter(|path| is_never_loaded(path)) {
            let advice =
                "zester does not load this file. Do its work another way, or keep Salt on the hosts that need it.";
            survey.apart(format!("Python is not supported: {saltenv}:{path}"), path.clone(), advice);
        }
    }
    for kind in Kind::ON_MINIONS {
        let advice = "Mend the file, or install what it imports for the interpreter that the setting `python` names.";
        match zester_python::import_errors(cx, kind) {
            Ok(errors) => errors.into_iter().for_each(|ImportError { path, fault }| {
                let place = match &fault {
                    Fault::Raised { file: Some(file), line: Some(line), .. } => format!("{file}:{line}"),
                    _ => path.clone(),
                };
                survey.apart(format!("{path} does not import: {fault}"), place, advice);
            }),
            Err(fault) => survey.whole_files(vec![fault.to_string()]),
        }
    }
    Ok(())
}

/// Salt would load it, and zester does not.
fn is_never_loaded(path: &str) -> bool {
    let parts = path.strip_prefix('_').and_then(|path| path.strip_suffix(".py")?.split_once('/'));
    parts.is_some_and(|(kind, module)| {
        NOT_LOADED.split_whitespace().any(|other| other == kind)
            || (kind == Kind::Renderers.name() && zester_render::is_built_in_renderer(module))
    })
}
