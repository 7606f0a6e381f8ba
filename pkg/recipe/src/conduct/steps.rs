//! Resources and handlers as steps of a plan.

use zester_plan::{Origin, Plan, Requisite, RequisiteKind, Step};
use zester_value::{Dict, dict};

use crate::model::{Recipe, Resource};
use crate::schema::Type;

fn function(kind: Type) -> String {
    match kind {
        Type::User | Type::Group => format!("{kind}.present"),
        Type::Template => "resource.file".to_owned(),
        _ => format!("resource.{kind}"),
    }
}

/// The steps with all that is known before the run.
pub fn outline(recipe: &Recipe) -> Plan {
    let step = |function: &str, id: &str, name: &str, origin: Option<&Origin>, args| Step {
        id: id.into(),
        origin: origin.cloned(),
        saltenv: recipe.saltenv.clone(),
        ..Step::new(function, name.into(), args)
    };
    let resources = recipe.resources.iter().map(|it| Step {
        requisites: it.dependencies.iter().map(|&target| Requisite { kind: RequisiteKind::Require, target }).collect(),
        ..step(
            &function(it.kind),
            &it.id,
            &it.name,
            Some(&it.origin),
            dict! { "sensitive" => it.is_sensitive, "strict" => true },
        )
    });
    let handlers = recipe.handlers.iter().map(|it| {
        let notifiers = recipe.resources.iter().enumerate().filter(|(_, resource)| resource.notifies(&it.id));
        Step {
            // Revert restarts the service again once one of these is undone.
            requisites: notifiers.map(|(target, _)| Requisite { kind: RequisiteKind::Watch, target }).collect(),
            ..step(
                "resource.handler",
                &it.id,
                &it.service,
                Some(&it.origin),
                dict! { "action" => &it.action, "sensitive" => it.is_sensitive },
            )
        }
    });
    let reload = step("resource.service", "daemon-reload", "systemd", None, Dict::new());
    Plan { steps: resources.chain(handlers).chain([reload]).collect(), warnings: Vec::new() }
}

pub fn filled(outline: &Step, resource: &Resource, with: &Dict) -> Step {
    let is_account = matches!(resource.kind, Type::User | Type::Group);
    let removes_account = is_account && with.get("state").is_some_and(|state| state == "absent");
    let is_passed = |name: &str| match name {
        "name" | "path" | "program" | "vars" | "register" | "changed_when" => false,
        "state" => !is_account,
        _ => !removes_account,
    };
    let passed = with.iter().filter(|(name, _)| name.as_str().is_some_and(is_passed));
    // The runner has a `creates` of its own, which follows links.
    let args: Dict =
        passed.map(|(name, value)| (if name == "creates" { "unless_exists".into() } else { name }, value)).collect();
    args.extend(outline.args.iter());
    if with.get("changed_when").is_some_and(|text| text.to_string().trim() == "false") {
        args.insert("only_reads", true);
    }
    Step { function: if removes_account { "absent".into() } else { outline.function.clone() }, args, ..outline.clone() }
}
