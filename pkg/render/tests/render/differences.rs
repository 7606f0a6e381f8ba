//! Where Salt fails or is wrong, and what happens here instead.

use crate::world::World;

fn rendered(template: &str) -> String {
    World::default().template(template).unwrap()
}

#[test]
fn a_relative_import_starts_at_the_file_that_has_it() {
    let world = World::default()
        .with("other/map.jinja", "{% set port = 1 %}")
        .with("app/map.jinja", "{% set port = 2 %}{% import './sub/one.jinja' as one %}")
        .with("app/sub/one.jinja", "{% include './two.jinja' %}")
        .with("app/sub/two.jinja", "two");
    let template = "{% import 'other/map.jinja' as a %}{% import './map.jinja' as b %}{{ a.port }}{{ b.port }}";
    assert_eq!(world.template(template).unwrap(), "12");
}

#[test]
fn unique_keeps_the_order_of_a_generator() {
    assert_eq!(rendered("{{ ['b', 'a', 'B'] | map('lower') | unique | join }}"), "ba");
}

#[test]
fn min_max_and_unique_take_jinjas_arguments() {
    let template = "{% set l = [{'v': 2}, {'v': 1}, {'v': 2, 'w': 0}] %}\
        {{ l | min(attribute='v') }} {{ l | unique(attribute='v') | length }} {{ ['a', 'B'] | max(case_sensitive=false) }}";
    assert_eq!(rendered(template), "{'v': 1} 2 B");
}

#[test]
fn serialised_text_inside_data_is_dumped_as_text() {
    assert_eq!(rendered("{{ {'a': 'b' | yaml} | yaml }}"), "{a: b}");
}

#[test]
fn a_view_reaches_a_function_as_a_list() {
    assert_eq!(rendered("{{ salt['test.echo']({'a': 1}.keys()) }}"), "['a']");
}

#[test]
fn an_integer_beyond_128_bits_is_an_error() {
    assert!(World::default().template("{{ 2 ** 200 }}").unwrap_err().message.contains("128 bits"));
}
