//! What holds between resources: dependencies, notifications, registers, and the order they run in.

use std::collections::{BTreeSet, HashMap, HashSet};

use zester_state::did_you_mean;

use crate::expression::Reference;
use crate::model::{Recipe, Resource};
use crate::schema::Type;
use crate::{Result, invalid};

/// `declared` has the ids as written, so a loop's is there and its instances' are not.
/// `unused` are the empty loops, which are checked all the same.
pub fn resolve(recipe: &mut Recipe, declared: &HashSet<String>, unused: &mut [Resource]) -> Result<()> {
    check_unique(&recipe.resources)?;
    check_notifications(recipe, unused)?;
    let handlers: HashSet<_> = recipe.handlers.iter().map(|handler| handler.id.as_str()).collect();
    let is_loop = |id: &str| declared.contains(id) && !handlers.contains(id);
    link(&mut recipe.resources, unused, &is_loop)?;
    let order = order(&recipe.resources)?;
    let mut unordered: Vec<_> = std::mem::take(&mut recipe.resources).into_iter().map(Some).collect();
    recipe.resources = order.into_iter().filter_map(|at| unordered[at].take()).collect();
    link(&mut recipe.resources, unused, &is_loop)?;
    follow_registers(&mut recipe.resources)?;
    // What a service says as it fails may quote the sensitive file that it was restarted for.
    for handler in &mut recipe.handlers {
        handler.is_sensitive |= recipe.resources.iter().any(|it| it.is_sensitive && it.notifies(&handler.id));
    }
    Ok(())
}

fn check_unique(resources: &[Resource]) -> Result<()> {
    let mut owners = HashMap::new();
    for resource in resources {
        let thing = match resource.kind {
            Type::User => Some(("user", &resource.name)),
            Type::Group => Some(("group", &resource.name)),
            Type::Command => resource.register.as_ref().map(|name| ("register", name)),
            kind => kind.manages_path().then_some(("path", &resource.name)),
        };
        if let Some((what, first)) = thing.and_then(|thing| Some((thing.0, owners.insert(thing, &resource.id)?))) {
            return Err(invalid(&resource.origin, format!("'{first}' has the same {what}")).about(resource.subject()));
        }
    }
    Ok(())
}

fn check_notifications(recipe: &Recipe, unused: &[Resource]) -> Result<()> {
    let handlers = || recipe.handlers.iter().map(|handler| handler.id.as_str());
    for resource in recipe.resources.iter().chain(unused) {
        if let Some((id, origin)) = resource.notify.iter().find(|(id, _)| !handlers().any(|known| known == id)) {
            return Err(invalid(origin, format!("there is no handler '{id}'.{}", did_you_mean(id, handlers())))
                .about(resource.subject()));
        }
    }
    Ok(())
}

fn link(resources: &mut [Resource], unused: &mut [Resource], is_loop: &dyn Fn(&str) -> bool) -> Result<()> {
    let positions: HashMap<_, _> =
        resources.iter().enumerate().map(|(at, resource)| (resource.id.clone(), at)).collect();
    for resource in resources.iter_mut().chain(unused) {
        let position = |(id, origin): &(String, _)| {
            let cause = || match is_loop(id) {
                true => format!("'{id}' is a loop: depend on its instances, such as \"{id}[0]\""),
                false => {
                    format!("there is no resource '{id}'.{}", did_you_mean(id, positions.keys().map(String::as_str)))
                }
            };
            positions.get(id).copied().ok_or_else(|| invalid(origin, cause()).about(resource.subject()))
        };
        resource.dependencies = resource.depends_on.iter().map(position).collect::<Result<_>>()?;
    }
    Ok(())
}

/// Among the resources whose dependencies are finished, the earliest goes next.
fn order(resources: &[Resource]) -> Result<Vec<usize>> {
    let mut waiting: Vec<_> = resources.iter().map(|resource| resource.dependencies.len()).collect();
    let mut dependents = vec![Vec::new(); resources.len()];
    for (at, resource) in resources.iter().enumerate() {
        resource.dependencies.iter().for_each(|dependency| dependents[*dependency].push(at));
    }
    let (mut ready, mut order): (BTreeSet<_>, _) =
        ((0..resources.len()).filter(|at| waiting[*at] == 0).collect(), Vec::new());
    while let Some(next) = ready.pop_first() {
        order.push(next);
        for &dependent in &dependents[next] {
            waiting[dependent] -= 1;
            ready.extend((waiting[dependent] == 0).then_some(dependent));
        }
    }
    let Some(mut at) = waiting.iter().position(|count| *count > 0) else { return Ok(order) };
    let mut path = Vec::new();
    while !path.contains(&at) {
        path.push(at);
        at = resources[at].dependencies.iter().copied().find(|dependency| waiting[*dependency] > 0).unwrap_or(at);
    }
    let cycle: Vec<_> =
        path.into_iter().skip_while(|step| *step != at).chain([at]).map(|at| resources[at].id.as_str()).collect();
    Err(invalid(&resources[at].origin, format!("a dependency cycle: {}", cycle.join(" -> ")))
        .about(resources[at].subject()))
}

/// A reader of a register depends directly on its command, and is as sensitive.
fn follow_registers(resources: &mut [Resource]) -> Result<()> {
    for at in 0..resources.len() {
        let (resource, mut inherits) = (&resources[at], false);
        for reference in resource.references() {
            let Reference::Register { name, .. } = reference else { continue };
            let mut producers = resource.dependencies.iter().map(|dependency| &resources[*dependency]);
            let cause =
                || format!("it reads registers.{name}, so 'depends_on' must list the command that registers it");
            let producer = producers.find(|producer| producer.register.as_ref() == Some(name));
            inherits |=
                producer.ok_or_else(|| invalid(&resource.origin, cause()).about(resource.subject()))?.is_sensitive;
        }
        resources[at].is_sensitive |= inherits;
    }
    Ok(())
}
