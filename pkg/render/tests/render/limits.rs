use zester_render::Options;

use crate::world::{World, on_large_stack};

/// `ns.v` after sixty rounds of `step`, and then `then`.
fn doubled(step: &str, then: &str) -> String {
    format!(
        "{{% set ns = namespace(v=[1], w=[1]) %}}{{% for _ in range(60) %}}{{% set ns.v, ns.w = {step} %}}{{% endfor %}}{then}"
    )
}

fn assert_refused(cases: Vec<(String, &'static str)>, max_steps: u64) {
    on_large_stack(move || {
        let world = World::with_options(Options { max_steps, ..Options::default() })
            .with("self", "{% include 'self' %}")
            .with("import", "{% import 'import' as again %}")
            .with("extends", "{% extends 'extends' %}")
            .with("render", "{{ salt['test.render']('render') }}");
        for (template, reason) in cases {
            let error = world.template(&template).err().map(|error| error.to_string()).unwrap_or_default();
            assert!(error.contains(reason) && error.len() < 3000, "{template:.200}\n{error:.3000}");
        }
    });
}

#[test]
fn endless_recursion_is_refused() {
    let deep_body = format!("{{% macro m() %}}{{{{ m(){} }}}}{{% endmacro %}}{{{{ m() }}}}", " | lower".repeat(1500));
    let cases = [
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "nest more than 400 deep"),
        ("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "nest more than 400 deep"),
        ("{% block a %}{{ self.a() }}{% endblock %}", "nest more than 400 deep"),
        ("{% include 'self' %}", "nest more than 400 deep"),
        ("{% include 'import' %}", "nest more than 400 deep"),
        ("{% include 'extends' %}", "nest more than 400 deep"),
        ("{% include 'render' %}", "render each other more than 32 deep"),
        (&deep_body, "nest more than 8000 deep"),
        ("{% set l = [] %}{% do l.append(l) %}{{ l }}", "holds itself"),
        ("{% set l = [] %}{% do l.append(l) %}{{ l | json }}", "holds itself"),
        ("{% set l = [] %}{% do l.append(l) %}{{ l | flatten }}", "holds itself"),
    ];
    assert_refused(cases.map(|(template, reason)| (template.to_owned(), reason)).into(), 1_000_000);
}

#[test]
fn recursion_as_deep_as_salt_allows_works() {
    on_large_stack(|| {
        let template =
            "{% macro m(n) %}{% if n %}{{ m(n - 1) | trim }}{% else %}end{% endif %}{% endmacro %}{{ m(300) }}";
        assert_eq!(World::default().template(template).unwrap(), "end");
    });
}

#[test]
fn source_that_nests_too_deeply_is_refused() {
    let printed = |before: &str, after: &str| format!("{{{{ {}1{} }}}}", before.repeat(20_000), after.repeat(20_000));
    let chains =
        [("not ", ""), ("-", ""), ("", "+1"), ("", "|abs"), ("", ".a"), ("", "()"), ("1 if 1 else ", ""), ("[", "]")];
    let mut cases: Vec<_> =
        chains.into_iter().map(|(before, after)| (printed(before, after), "chains more than")).collect();
    cases.push(("{% if 1 %}".repeat(1000) + &"{% endif %}".repeat(1000), "recursion limit"));
    cases.push((format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(3000)), "'elif' branches"));
    cases.push((" ".repeat(17 << 20), "larger than 16 MiB"));
    assert_refused(cases, 1_000_000);
}

#[test]
fn the_deepest_data_that_a_template_can_build_is_freed() {
    let nested = |step| {
        format!(
            "{{% set ns = namespace(v=1) %}}{{% for _ in range(99) %}}{{% for _ in range(99999) %}}\
        {{% set ns.v = {step} %}}{{% endfor %}}{{% endfor %}}"
        )
    };
    assert_refused(vec![(nested("{1: [{1: [({1: [{1: ns.v}]},)]}]}"), "steps of work")], Options::default().max_steps);
}

#[test]
fn a_query_that_would_explode_or_overflow_is_refused() {
    let query = |query: &str| format!("{{{{ [1, 2] | json_query('{query}') }}}}");
    let cases =
        vec![(query(&("[@, @] | ".repeat(60) + "@")), "steps of work"), (query("[1::2147483647]"), "too large")];
    assert_refused(cases, Options::default().max_steps);
}

#[test]
fn a_long_flat_literal_is_not_a_chain() {
    let template = format!("{{{{ {{{}}} | length }}}}", "'a': [-1, 2 | abs], ".repeat(3000));
    assert_eq!(World::default().template(&template).unwrap(), "1");
}

#[test]
fn endless_work_is_refused() {
    let cases = [
        "{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}".into(),
        "{% set l = [1] %}{% for a in l %}{% do l.append(1) %}{% endfor %}".into(),
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}".into(),
        "{{ range(50) | permutations | list }}".into(),
        doubled("ns.v + ns.v, 0", ""),
        doubled("[ns.v, ns.v], [ns.w, ns.w]", "{{ ns.v == ns.w }}"),
        doubled("(ns.v, ns.v), 0", "{{ {ns.v: 1} }}"),
        doubled("[ns.v, ns.v], 0", "{{ ns.v | yaml }}"),
        doubled("[ns.v, ns.v], 0", "{{ ns.v | flatten }}"),
        doubled("[ns.v, ns.v], 0", "{{ salt['test.echo'](ns.v) }}"),
        doubled("[ns.v, ns.v], 0", "{{ ns.v }}"),
    ];
    assert_refused(cases.map(|template| (template, "more than 100000 steps")).into(), 100_000);
}

#[test]
fn huge_results_are_refused_before_they_are_built() {
    let text = [
        "'a' * 10 ** 12",
        "'a'.ljust(10 ** 12)",
        "'a' | indent(10 ** 12)",
        "'%*s' % (10 ** 12, 1)",
        "'{:999999999999}'.format(1)",
        "('a' * 100000).replace('a', 'b' * 100000)",
        "('a' * 10000) | regex_replace('a', 'b' * 100000)",
        "'\\t'.expandtabs(10 ** 12)",
        "(['a' * 1000000] * 1000) | join",
        "(10 ** 12) | random_str",
    ];
    let lists = ["[1] * 10 ** 12", "[1] | batch(10 ** 12, 0)", "[1] | slice(10 ** 12)", "'::/0' | network_hosts"];
    let cases = text
        .iter()
        .map(|case| (case, "more than 64 MiB"))
        .chain(lists.iter().map(|case| (case, "more than 2000000 items")));
    assert_refused(
        cases.map(|(case, reason)| (format!("{{{{ {case} }}}}"), reason)).collect(),
        Options::default().max_steps,
    );
}
