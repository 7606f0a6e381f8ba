//! A signature as text for `sys.doc`, and as Markdown for the reference pages.

use zester_state::run::Globals;
use zester_state::{Function, Parameter, Params, Registry, Signature};

const NOTICE: &str = "`make docs` writes this page from the declarations that `sys.doc` shows.";

fn one_line(doc: &str) -> String {
    doc.replace('\n', " ")
}

fn default_of(parameter: &Parameter) -> String {
    if parameter.required {
        "required".to_owned()
    } else {
        parameter.default.map(|it| format!("`{it}`")).unwrap_or_default()
    }
}

fn caveats(signature: &Signature) -> String {
    let lists = [("Not supported", &signature.unsupported), ("Accepted, with no effect here", &signature.no_effect)];
    lists
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(what, names)| format!("\n{what}: `{}`.\n", names.join("`, `")))
        .collect()
}

pub fn plain(signature: &Signature) -> String {
    let line = |parameter: &Parameter| {
        let default = default_of(parameter);
        let separator = if default.is_empty() {
            ""
        } else if parameter.required {
            "; "
        } else {
            "; default "
        };
        let (names, doc) = (parameter.names.join(", "), one_line(parameter.doc));
        format!("\n  {names} ({}{separator}{default}) {doc}", parameter.expected).trim_end().to_owned()
    };
    format!("{}\n{}\n{}", signature.doc, signature.parameters.iter().map(line).collect::<String>(), caveats(signature))
        .trim_end()
        .to_owned()
}

fn section(title: &str, signature: &Signature) -> String {
    let row = |parameter: &Parameter| {
        let (names, doc) = (parameter.names.join("`, `"), one_line(parameter.doc).replace('|', "\\|"));
        format!("| `{names}` | {} | {} | {doc} |\n", parameter.expected, default_of(parameter))
    };
    let rows: String = signature.parameters.iter().map(row).collect();
    format!(
        "\n## {title}\n\n{}\n\n| Argument | Type | Default | |\n|---|---|---|---|\n{rows}{}",
        signature.doc,
        caveats(signature)
    )
}

pub fn states_page(registry: &Registry) -> String {
    let states =
        registry.state_names().into_iter().filter_map(|name| Some(section(name, &(registry.state(name)?.signature)())));
    format!(
        "# State functions\n\n{NOTICE}\n{}{}",
        section("Every state", &Globals::signature()),
        states.collect::<String>()
    )
}

fn table<'a>(functions: impl Iterator<Item = &'a Function>) -> String {
    let row = |Function { name, signature, .. }: &Function| {
        let signature = signature();
        let argument = |parameter: &Parameter| {
            let name = parameter.names.first().unwrap_or(&"");
            if parameter.required { format!("**{name}**") } else { (*name).to_owned() }
        };
        let arguments: Vec<_> = signature.parameters.iter().map(argument).collect();
        format!("| `{name}` | {} | {} |\n", arguments.join(", "), one_line(signature.doc).replace('|', "\\|"))
    };
    format!("| Function | Arguments | |\n|---|---|---|\n{}", functions.map(row).collect::<String>())
}

pub fn functions_page(registry: &Registry) -> String {
    let rows = table(registry.function_names().into_iter().filter_map(|name| registry.function(name)));
    format!("# Execution functions\n\n{NOTICE} Arguments in bold are required.\n\n{rows}")
}

pub fn runners_page(runners: &[&Function], wheel: &[&Function]) -> String {
    let [runners, wheel] = [runners, wheel].map(|functions| table(functions.iter().copied()));
    format!(
        "# Runners\n\n`make docs` writes this page from their declarations. Arguments in bold are required.\n\n{runners}\n## wheel\n\n{wheel}"
    )
}
