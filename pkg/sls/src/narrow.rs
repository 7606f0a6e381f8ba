use zester_plan::{Plan, RequisiteKind};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Need {
    None,
    Preview,
    Run,
}

/// The part of a plan that `state.sls_id` runs: the steps of one ID and all that they depend on.
///
/// It has no steps if there is no such ID. The target of a `prereq` is only previewed.
pub fn keep_only(mut plan: Plan, id: &str) -> Plan {
    let needs = needs(&plan, id);
    let kept: Vec<_> = (0..needs.len()).filter(|at| needs[*at] != Need::None).collect();
    for (step, need) in plan.steps.iter_mut().zip(&needs) {
        step.preview_only = *need == Need::Preview;
        step.requisites.retain_mut(|it| kept.binary_search(&it.target).map(|position| it.target = position).is_ok());
    }
    let mut needs = needs.into_iter();
    plan.steps.retain(|_| needs.next() != Some(Need::None));
    plan
}

fn needs(plan: &Plan, id: &str) -> Vec<Need> {
    let mut needs = vec![Need::None; plan.steps.len()];
    let mut waiting: Vec<_> =
        (0..needs.len()).filter(|at| plan.steps[*at].id == id).map(|at| (at, Need::Run)).collect();
    while let Some((at, need)) = waiting.pop() {
        if needs[at] >= need {
            continue;
        }
        needs[at] = need;
        waiting.extend(plan.steps[at].requisites.iter().filter_map(|requisite| match requisite.kind {
            RequisiteKind::Listen => None,
            RequisiteKind::Prerequired if need == Need::Preview => None,
            RequisiteKind::Prereq => Some((requisite.target, Need::Preview)),
            _ => Some((requisite.target, Need::Run)),
        }));
    }
    needs
}
