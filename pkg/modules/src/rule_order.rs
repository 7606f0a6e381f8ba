//! Putting a firewall's rules back in their order, among those that others have added since.

use std::collections::HashMap;

pub trait Chain {
    fn name(&self) -> &str;
    fn rules(&self) -> &[String];
}

/// What one chain needs to have its removed rules again.
pub struct Repair<'a, C> {
    pub before: &'a C,
    pub now: Option<&'a C>,
    pub needs_making: bool,
    /// As from [`reinsertions`].
    pub missing: Vec<(usize, &'a String)>,
}

/// One for each chain of `before`. Without `after`, nobody saw what the removal left.
pub fn repairs<'a, C: Chain>(
    before: &'a [C],
    after: Option<&'a [C]>,
    now: &'a [C],
) -> impl Iterator<Item = Repair<'a, C>> {
    before.iter().map(move |before| {
        let [after, now] = [after.unwrap_or(now), now].map(|all| all.iter().find(|it| it.name() == before.name()));
        let missing = reinsertions(before.rules(), after.map_or(&[], C::rules), now.map_or(&[], C::rules));
        // A preview has not yet brought back the chain that a later step deleted.
        Repair { before, now, needs_making: now.is_none() && (after.is_none() || !missing.is_empty()), missing }
    })
}

/// The rules of `before` that `after` lacks and `now` still does, each with the place, counted from 1, at which it goes
/// back in when they are inserted in this order: right after the last earlier rule that is still there.
fn reinsertions<'a>(before: &'a [String], after: &[String], now: &[String]) -> Vec<(usize, &'a String)> {
    let mut missing = HashMap::<&String, isize>::new();
    let mut kept = missing.clone();
    before.iter().for_each(|rule| *missing.entry(rule).or_default() += 1);
    after.iter().for_each(|rule| *kept.entry(rule).or_default() += 1);
    let mut places = HashMap::<&String, Vec<usize>>::new();
    now.iter().enumerate().for_each(|(place, rule)| places.entry(rule).or_default().push(place));
    for (rule, count) in &mut missing {
        *count -= kept.get(rule).copied().unwrap_or(0).max(places.get(rule).map_or(0, |all| all.len() as isize));
    }
    let (mut passed, mut survivors, mut found) = (0, after.iter().peekable(), Vec::new());
    for rule in before {
        let has_survived = survivors.next_if_eq(&rule).is_some();
        match missing.get_mut(rule).filter(|count| **count > 0 && !has_survived) {
            Some(count) => {
                *count -= 1;
                found.push((passed + found.len() + 1, rule));
            }
            None => {
                let place = places.get(rule).and_then(|all| all.get(all.partition_point(|place| *place < passed)));
                passed = place.map_or(passed, |place| place + 1);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_go_back_in_their_order_around_those_that_others_added() {
        for (before, after, now, wanted) in [
            ("abc", "", "", "abc"),
            ("abc", "ac", "xacy", "xabcy"),
            ("abc", "ab", "axby", "axbcy"),
            ("abc", "ac", "c", "bc"),
            ("abab", "aab", "aab", "abab"),
            ("abc", "", "xb", "axbc"),
            ("abc", "ac", "abc", "abc"),
        ] {
            let [before, after, mut now] =
                [before, after, now].map(|rules| rules.chars().map(String::from).collect::<Vec<_>>());
            for (place, rule) in reinsertions(&before, &after, &now) {
                now.insert(place - 1, rule.clone());
            }
            assert_eq!(now.concat(), wanted);
        }
    }
}
