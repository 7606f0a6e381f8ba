//! How dpkg and rpm order versions.

use std::cmp::Ordering;

/// Epoch, version and release. The epoch and the release may be empty.
fn parts(version: &str) -> (&str, &str, &str) {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (version, release) = rest.rsplit_once('-').unwrap_or((rest, ""));
    (epoch, version, release)
}

pub(super) fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

fn take<'a>(text: &mut &'a [u8], belongs: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (run, rest) = text.split_at(text.iter().take_while(|byte| belongs(byte)).count());
    *text = rest;
    run
}

/// Of any length, so nothing overflows.
fn compare_numbers(mut left: &[u8], mut right: &[u8]) -> Ordering {
    take(&mut left, |digit| *digit == b'0');
    take(&mut right, |digit| *digit == b'0');
    (left.len(), left).cmp(&(right.len(), right))
}

pub(super) fn compare_debian(left: &str, right: &str) -> Ordering {
    let (left, right) = (parts(left), parts(right));
    compare_numbers(left.0.as_bytes(), right.0.as_bytes())
        .then_with(|| debian_part(left.1.as_bytes(), right.1.as_bytes()))
        .then_with(|| debian_part(left.2.as_bytes(), right.2.as_bytes()))
}

fn debian_part(mut left: &[u8], mut right: &[u8]) -> Ordering {
    // A tilde sorts before the end of the text, and letters before everything else.
    let weights = |text: &mut &[u8]| -> Vec<i32> {
        let weight = |byte: &u8| match byte {
            b'~' => -1,
            letter if letter.is_ascii_alphabetic() => i32::from(*letter),
            other => i32::from(*other) + 256,
        };
        take(text, |byte| !byte.is_ascii_digit()).iter().map(weight).chain([0]).collect()
    };
    while !left.is_empty() || !right.is_empty() {
        let order = weights(&mut left)
            .cmp(&weights(&mut right))
            .then_with(|| compare_numbers(take(&mut left, u8::is_ascii_digit), take(&mut right, u8::is_ascii_digit)));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// A version without a release equals every release of it.
pub(super) fn compare_rpm(left: &str, right: &str) -> Ordering {
    let (left, right) = (parts(left), parts(right));
    let releases = if left.2.is_empty() || right.2.is_empty() { ("", "") } else { (left.2, right.2) };
    compare_numbers(left.0.as_bytes(), right.0.as_bytes())
        .then_with(|| rpm_part(left.1.as_bytes(), right.1.as_bytes()))
        .then_with(|| rpm_part(releases.0.as_bytes(), releases.1.as_bytes()))
}

fn rpm_part(mut left: &[u8], mut right: &[u8]) -> Ordering {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Segment<'a> {
        Tilde,
        End,
        Caret,
        Letters(&'a [u8]),
        Number(usize, &'a [u8]),
    }
    fn next<'a>(text: &mut &'a [u8]) -> Segment<'a> {
        take(text, |byte| !byte.is_ascii_alphanumeric() && !b"~^".contains(byte));
        match text.split_first() {
            None => Segment::End,
            Some((mark @ (b'~' | b'^'), rest)) => {
                *text = rest;
                if *mark == b'~' { Segment::Tilde } else { Segment::Caret }
            }
            Some((b'0'..=b'9', _)) => {
                take(text, |digit| *digit == b'0');
                let digits = take(text, u8::is_ascii_digit);
                Segment::Number(digits.len(), digits)
            }
            Some(_) => Segment::Letters(take(text, u8::is_ascii_alphabetic)),
        }
    }
    loop {
        match (next(&mut left), next(&mut right)) {
            (Segment::End, Segment::End) => return Ordering::Equal,
            (left, right) if left != right => return left.cmp(&right),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn random_pairs(seed: u64, pieces: &[&str]) -> Vec<[String; 2]> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut part =
            move || (0..random.usize(0..4)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        let mut version =
            |index: usize| format!("{}1{}-1{}", ["", "", "0:", "", "", "1:", ""][index % 7], part(), part());
        (0..150).map(|index| [version(index), version(index / 2)]).collect()
    }

    fn assert_agrees(pairs: &[[String; 2]], compare: fn(&str, &str) -> Ordering, oracle: &mut Command) {
        let answers = String::from_utf8(oracle.output().unwrap().stdout).unwrap();
        assert_eq!(answers.split_whitespace().count(), pairs.len());
        for ([left, right], answer) in pairs.iter().zip(answers.split_whitespace()) {
            assert_eq!((compare(left, right) as i8).to_string(), answer, "{left} against {right}");
        }
    }

    #[test]
    fn debian_versions_are_ordered_as_dpkg_orders_them() {
        let pairs = random_pairs(1, &["0", "1", "10", ".", "~", "+", "a", "Z"]);
        let script = r#"is() { dpkg --compare-versions "$@"; }
            while [ $# -gt 0 ]; do is $1 lt $2 && echo -1 || { is $1 eq $2; echo $?; }; shift 2; done"#;
        assert_agrees(&pairs, compare_debian, Command::new("sh").args(["-c", script, "sh"]).args(pairs.concat()));
    }

    #[test]
    fn rpm_versions_are_ordered_as_rpm_orders_them() {
        let pairs = random_pairs(2, &["0", "1", "10", ".", "~", "^", "_", "a", "Z"]);
        let calls = pairs.iter().map(|[left, right]| format!("%{{lua:print(rpm.vercmp('{left}', '{right}'))}} "));
        assert_agrees(&pairs, compare_rpm, Command::new("rpm").arg("--eval").arg(calls.collect::<String>()));
    }
}
