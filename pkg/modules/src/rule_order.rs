//! Putting a firewall's rules back in their order, among those that others have added since.

use std::collections::HashMap;

/// The rules of `before` that `after` lacks and `now` still does, each with the place, counted from 1, at which it goes
/// back in when they are inserted in this order: right after the last earlier rule that is still there.
pub fn reinsertions<'a>(before: &'a [String], after: &[String], now: &[String]) -> Vec<(usize, &'a String)> {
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
