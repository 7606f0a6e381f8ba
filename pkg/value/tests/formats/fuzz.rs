//! Seeded damage to valid documents.

use fastrand::Rng;
use zester_value::yaml::{self, DumpOptions};
use zester_value::{argument, json};

const DOCUMENTS: [&str; 3] = [
    "a: &x {b: [1, 0x1F, 1:30.5, 'it''s'], é: \"\\u00e9\\n\"}\nc:\n  <<: *x\n  d: |\n    text\n  e: !!binary YQ==\n",
    "- ? k\n  : >-\n    folded\n    text\n- !!float 1_0.5e+3\n- [!!str , ~, -0644, 2020-01-01T10:00:00Z]\n",
    r#"{"a": [1, -2.5e3, true, null], "b": {"c": "\ud83d\ude00\n"}}"#,
];
const PIECES: [&str; 24] = [
    "&x ",
    "*x",
    "<<: ",
    "!!int ",
    "!!set ",
    "! ",
    "? ",
    ": ",
    "- ",
    "[",
    "]",
    "{",
    "}",
    ",",
    "\n",
    "\t",
    "\"",
    "'",
    "\\",
    "0_",
    "\u{85}",
    "\u{feff}",
    "---\n",
    "99999999999999999999",
];

fn damaged(random: &mut Rng) -> String {
    let mut chars: Vec<char> = random.choice(DOCUMENTS).unwrap().chars().collect();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..chars.len());
        let end = chars.len().min(start + random.usize(..4));
        chars.splice(start..end, random.choice(PIECES).unwrap().chars());
    }
    chars.into_iter().collect()
}

#[test]
fn damaged_text_is_refused_with_a_line_or_survives_a_round_trip() {
    let (mut random, mut loaded) = (Rng::with_seed(1), 0);
    for _ in 0..5_000 {
        let text = damaged(&mut random);
        argument::parse(&text.replace('\n', " "));
        if let Ok(value) = json::load(&text) {
            assert_eq!(json::load(&json::dump(&value, &Default::default()).unwrap()), Ok(value), "{text:?}");
        }
        match yaml::load(&text) {
            Err(error) => assert!(error.line > 0, "{text:?}"),
            Ok(value) => {
                loaded += 1;
                let options = random.choice([DumpOptions::flow(), DumpOptions::block()]).unwrap();
                assert_eq!(yaml::load(&yaml::dump(&value, &options).unwrap()), Ok(value), "{text:?}");
            }
        }
    }
    assert!(loaded > 500, "only {loaded} documents were valid");
}

#[test]
fn a_lone_exclamation_mark_is_an_empty_string() {
    crate::assert_reads(crate::data, &[("password: !", "{'password': ''}"), ("! 12", "12")]);
}

/// Salt crashes on the first, skips the stray character of the second, and makes a mapping of the third.
#[test]
fn odd_text_that_salt_misreads() {
    assert_eq!(yaml::load("0_"), Ok(0.into()));
    assert!(yaml::load("!!binary Y[Q==").is_err());
    assert_eq!(argument::parse("issue#1: fixed"), "issue#1: fixed");
}
