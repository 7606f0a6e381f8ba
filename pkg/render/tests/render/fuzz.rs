//! Mutates the templates in `cases`. Any result will do, but not a panic, an overflow or a hang.
//!
//! `FUZZ_ROUNDS` and `FUZZ_SEED` make a longer or another run.

use std::panic::{AssertUnwindSafe, catch_unwind};

use zester_render::{Options, Renderer};

use crate::same_as_salt::{FILES, cases};
use crate::world::{World, on_large_stack};

const VALUES: [&str; 30] = [
    "0",
    "-1",
    "1",
    "7",
    "99999",
    "2**63",
    "(-(2**63))",
    "(-(2**126)*2)",
    "2**126",
    "1e308",
    "(1e308*9)",
    "-0.5",
    "None",
    "true",
    "''",
    "'é😀'",
    "'\\n'",
    "'%'",
    "'{'",
    "'-'",
    "[]",
    "[[]]",
    "()",
    "{}",
    "x",
    "pillar",
    "range(3)",
    "salt",
    "('é' | json)",
    "'é'.encode()",
];

/// Words, numbers, strings, and single other characters.
fn tokens(template: &str) -> Vec<&str> {
    let (mut rest, mut tokens) = (template, Vec::new());
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let string = rest.strip_prefix('\'').and_then(|inside| inside.find('\'')).map_or(0, |end| end + 2);
        let token;
        (token, rest) = rest.split_at(word.max(string).max(first.len_utf8()));
        tokens.push(token);
    }
    tokens
}

fn is_literal(token: &str) -> bool {
    token.starts_with(|c: char| c == '\'' || c.is_ascii_digit())
}

fn mutated(random: &mut fastrand::Rng, template: &str, pool: &[&str]) -> String {
    let mut tokens: Vec<_> = tokens(template).into_iter().map(str::to_owned).collect();
    for _ in 0..random.usize(1..4) {
        let literals: Vec<_> = (0..tokens.len()).filter(|at| is_literal(&tokens[*at])).collect();
        let (at, other) = (random.usize(..tokens.len()), pool[random.usize(..pool.len())]);
        match (random.u8(..10), random.choice(literals)) {
            (0..4, Some(at)) => tokens[at] = VALUES[random.usize(..VALUES.len())].into(),
            (4..6, Some(at)) => {
                let cut = tokens[at].floor_char_boundary(random.usize(1..=tokens[at].len()));
                tokens[at]
                    .insert_str(cut, random.choice([other, "é", "99999999999999999999"]).unwrap().trim_matches('\''));
            }
            (6, _) => tokens[at].clear(),
            (7, _) => tokens.insert(at, other.into()),
            _ => {
                let names = |tokens: &[&str]| {
                    (2..tokens.len()).filter(|at| tokens[at - 2] == "|" || tokens[at - 1] == ".").collect::<Vec<_>>()
                };
                let start = random.usize(..pool.len() - 100);
                let own = random.choice(names(&tokens.iter().map(String::as_str).collect::<Vec<_>>()));
                let name = random.choice(names(&pool[start..start + 100])).map_or(other, |at| pool[start + at]);
                tokens[own.unwrap_or(at)] = name.into();
            }
        }
    }
    tokens.concat()
}

#[test]
fn mutated_templates_never_panic() {
    on_large_stack(|| {
        let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
        let mut random = fastrand::Rng::with_seed(setting("FUZZ_SEED", 1));
        let (mut world, cases) = cases(&FILES.concat());
        world.renderer = Renderer::new(Options { max_steps: 50_000, ..Options::default() });
        world.lacks_host = true;
        let templates: Vec<_> = cases.iter().map(|(template, _)| template).collect();
        let pool: Vec<_> = templates.iter().flat_map(|template| tokens(template)).collect();
        let panics = (0..setting("FUZZ_ROUNDS", 3000)).filter_map(|_| {
            let original = templates[random.usize(..templates.len())];
            let template = mutated(&mut random, original, &pool);
            catch_unwind(AssertUnwindSafe(|| world.document(&template).map_err(|error| error.to_string())))
                .is_err()
                .then_some(template)
        });
        assert_eq!(panics.take(40).collect::<Vec<_>>().join("\n"), "");
    });
}

#[test]
fn without_a_host_no_filter_looks_at_one() {
    let mut world = World::default();
    world.lacks_host = true;
    for filter in ["is_empty", "is_text_file", "is_bin_file", "list_files", "file_hashsum", "get_uid", "dns_check"] {
        let error = world.template(&format!("{{{{ '' | {filter} }}}}")).unwrap_err();
        assert_eq!(error.message, format!("filter '{filter}': there is no host to look at"));
    }
}
