//! Each target takes any bytes, and panics if a parser does or if its answers disagree.
//!
//! `make fuzz` drives them with libFuzzer. The ordinary tests replay `corpus/TARGET`, where each finding goes.

mod targets {
    pub mod frames;
    pub mod jinja;
    pub mod journal;
    pub mod messages;
    pub mod target;
    pub mod yaml;
}

pub type Target = fn(&[u8]);

pub const TARGETS: &[(&str, Target)] = &[
    ("frames", targets::frames::run),
    ("jinja", targets::jinja::run),
    ("journal", targets::journal::run),
    ("messages", targets::messages::run),
    ("target", targets::target::run),
    ("yaml", targets::yaml::run),
];

#[test]
fn every_target_takes_its_corpus() {
    let entries = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let corpus = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    assert_eq!(entries(corpus.clone()).count(), TARGETS.len(), "each folder of the corpus needs a target");
    for (name, target) in TARGETS {
        for path in entries(corpus.join(name)) {
            let input = std::fs::read(&path).unwrap();
            assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "{}", path.display());
        }
    }
}
