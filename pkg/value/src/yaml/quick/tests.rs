use fastrand::Rng;

use super::*;
use crate::yaml::Reader;

const DOCUMENTS: [&str; 4] = [
    "# web\n---\nnginx:\n  pkg.installed: []\n  service.running:\n    - enable: yes # at boot\n    - watch:\n      - file: /etc/a b\n\n    -\n    - - 1\n      - -2\n",
    "a:\n- b: 'it''s'\n  c: \"é: #\"\n-   d:\n    e: ~\n- x:y#z\nf:\n    plain text\n'g' : http://h:80/\n",
    "a: {b: [1, 'x', {c: d e}, [], ], \"f\": 22:22}\nb:\n  - [a, -1, http://h]  # c\n  - {}",
    "a: |\n  one\n\n    two # kept\n   \nb:\n  - |-\n   three\n\n  # c\n  - c: |\n      four",
];
const PIECES: [&str; 36] = [
    "", " ", "  ", "\n", "\n ", "\n  ", "\n    ", "-", "- ", "\n- ", ":", ": ", ":\n", "#", " #", "'", "\"", "\\", "[",
    "]", "{", "}", ",", "?", "|", "|\n", "a", "k: ", "\n---\n", "\n...\n", "&", "\t", "\r", "é", "\u{85}", "\u{2028}",
];

/// Every event, with the line of each that begins a node.
fn events(mut reader: impl Events) -> Result<Vec<String>, Error> {
    let mut all = Vec::new();
    loop {
        all.push(match reader.next()? {
            (Event::StreamEnd, _) => return Ok(all),
            (event @ (Event::Scalar { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. }), line) => {
                format!("{line}: {event:?}")
            }
            (event, _) => format!("{event:?}"),
        });
    }
}

#[test]
fn everyday_documents_are_read_as_libyaml_reads_them() {
    for text in DOCUMENTS {
        assert_eq!(events(Quick::new(text)).unwrap(), events(Reader::new(text)).unwrap(), "{text:?}");
    }
}

#[test]
fn damaged_documents_are_read_as_libyaml_reads_them_or_not_at_all() {
    let (mut random, mut read) = (Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut chars: Vec<char> = random.choice(DOCUMENTS).unwrap().chars().collect();
        for _ in 0..random.usize(1..5) {
            let start = random.usize(..=chars.len());
            let longest = random.choice([1, 3, 3, 80]).unwrap();
            let end = chars.len().min(start + random.usize(..longest));
            chars.splice(start..end, random.choice(PIECES).unwrap().chars());
        }
        let text = String::from_iter(chars);
        if let Ok(quick) = events(Quick::new(&text)) {
            assert_eq!(Ok(quick), events(Reader::new(&text)), "{text:?}");
            read += 1;
        }
    }
    assert!(read > 2_000, "only {read} documents were read");
}

#[test]
fn long_keys_and_deep_nesting_are_left_to_libyaml() {
    for text in [format!("{}: 1", "k".repeat(1025)), "- ".repeat(10_000), "[".repeat(10_000)] {
        assert!(events(Quick::new(&text)).is_err());
    }
}
