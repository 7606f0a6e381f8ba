use std::collections::HashSet;

use super::*;

#[test]
fn no_two_families_claim_one_name() {
    let states = families().flat_map(|family| family.states).map(|state| ("state", state.name));
    let functions = families().flat_map(|family| family.functions).map(|function| ("function", function.name));
    let mut seen = HashSet::new();
    assert_eq!(states.chain(functions).find(|name| !seen.insert(*name)), None);
}
