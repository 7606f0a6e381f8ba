use zester_value::merge::{merge, update};

use crate::mapping;

const FIRST: &str = "{a: {x: 1, l: [1, 2]}, b: 1}";
const SECOND: &str = "{a: {y: 2, l: [2, 3]}, c: 3}";

#[test]
fn each_strategy_leaves_its_arguments_alone() {
    let (first, second) = (mapping(FIRST), mapping(SECOND));
    for (strategy, merge_lists, wanted) in [
        ("smart", false, "{a: {x: 1, y: 2, l: [2, 3]}, b: 1, c: 3}"),
        ("recurse", true, "{a: {x: 1, y: 2, l: [1, 2, 3]}, b: 1, c: 3}"),
        ("overwrite", true, "{a: {y: 2, l: [2, 3]}, b: 1, c: 3}"),
        ("list", false, "{a: [{x: 1, l: [1, 2]}, {y: 2, l: [2, 3]}], b: 1}"),
    ] {
        assert_eq!(merge(&first, &second, strategy.parse().unwrap(), merge_lists), mapping(wanted), "{strategy}");
    }
    assert_eq!((first, second), (mapping(FIRST), mapping(SECOND)));
}

#[test]
fn an_update_shares_the_lists_of_its_source() {
    let (target, source) = (mapping("{l: []}"), mapping("{l: [1]}"));
    update(&target, &source, false);
    source.get("l").unwrap().as_list().unwrap().push(2);
    assert_eq!(target, mapping("{l: [1, 2]}"));
}

#[test]
fn an_update_from_a_mapping_that_holds_itself_ends() {
    let looped = mapping("{}");
    looped.extend(["a", "b"].map(|key| (key.into(), looped.clone().into())));
    update(&looped, &looped, false);
    assert_eq!(looped.len(), 2);
}
