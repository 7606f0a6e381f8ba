use zester_render::{Options, sls_variables};
use zester_value::{Value, dict};

use crate::world::{World, source, variables};

fn data(text: &str) -> Value {
    World::default().document(text).unwrap().value
}

#[test]
fn the_first_line_chooses_the_pipe() {
    let expected = Value::from(dict! { "os" => "Debian" });
    for text in [
        "os: {{ grains.os }}",
        "#!jinja | yaml\nos: {{ grains.os }}",
        "#!yaml_jinja\nos: {{ grains.os }}",
        "#!/usr/bin/env salt\nos: {{ grains.os }}",
        "#!yaml\nos: Debian # {{ not run",
        "#!json\n{\"os\": \"Debian\"}",
        "#!jinja|json\n{{ grains | json }}",
        "#!tera|yaml\nos: {{ grains.os }}",
        "#!jinja|tera|text|yaml\nos: {{ '{{ grains.os }}' }}",
    ] {
        assert_eq!(data(text), expected, "{text}");
    }
    assert_eq!(data("#!jinja|text\n{{ 1 }}"), "#!jinja|text\n1");
}

#[test]
fn any_other_renderer_is_refused_by_name() {
    let world = World::default();
    for (text, name) in [
        ("#!py\n", "'py'"),
        ("#!mako|yaml\n", "'mako'"),
        ("#!yaml|nacl\na: 1", "'nacl'"),
        ("#!stateconf yaml . jinja", "'stateconf'"),
    ] {
        let error = world.document(text).unwrap_err();
        assert_eq!((error.message, error.place.line), (format!("the renderer {name} is not supported"), Some(1)));
    }
    assert!(world.renderer.template("mako", source("a"), &variables(), &world).unwrap_err().message.contains("'mako'"));
    assert!(world.document("#!yaml|jinja\na: 1").unwrap_err().message.contains("must come last"));
}

#[test]
fn a_source_that_renders_to_nothing_is_an_empty_mapping() {
    for text in ["", "# note\n", "{% if false %}a: 1{% endif %}\n", "#!json\n"] {
        assert_eq!(data(text), Value::from(dict!()));
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let world = World::default().with("d.yaml", "\u{feff}b: |\r\n  café\r\n");
    let text = "\u{feff}#!jinja|yaml\r\n{% import_yaml 'd.yaml' as d %}\r\na: {{ d.b }}\r\nc: 1";
    assert_eq!(world.document(text).unwrap().value, Value::from(dict! { "a" => "café", "c" => 1 }));
    assert_eq!(world.template("a\r\n{{ 1 }}\r\n").unwrap(), "a\n1\n");
}

#[test]
fn a_key_knows_its_line_in_the_template() {
    let world = World::default().with("part.sls", "\n\n\nincluded: 1");
    let text = "first: 1\n{% for i in range(3) %}\ns{{ i }}:\n  - a\n  - b: {{ i }}\n{% endfor %}\n{% include 'part.sls' %}\nlast: 1";
    let document = world.document(text).unwrap();
    document.value.as_dict().unwrap().remove("first");
    let line = |path: &[Value]| document.line_of(&path.iter().collect::<Vec<_>>());
    assert_eq!(line(&["s2".into()]), Some(3));
    assert_eq!(line(&["s2".into(), 1.into(), "b".into()]), Some(5));
    assert_eq!(line(&["included".into()]), Some(7));
    assert_eq!(line(&["last".into()]), Some(8));
}

#[test]
fn tera_renders_a_file_and_reports_its_line() {
    let world = World::default();
    let render = |text| world.renderer.template("tera", source(text), &variables(), &world);
    assert_eq!(render("{% for i in [1, 2] %}<{{ i + pillar.a.z }}{% endfor %}\n").unwrap(), "<2<3\n");
    assert_eq!(render("a\n{{ missing }}").unwrap_err().place.line, Some(2));
}

#[test]
fn settings_choose_the_syntax_for_sls_files_and_for_other_templates() {
    let opts = dict! { "jinja_sls_env" => dict! { "trim_blocks" => true }, "allow_undefined" => true };
    let world = World::with_options(Options::from_settings(&opts).unwrap());
    let text = "{% if true %}\na{{ missing }}{% endif %}";
    assert_eq!(world.template(text).unwrap(), "a");
    assert_eq!(world.renderer.template("jinja", source(text), &dict!(), &world).unwrap(), "\na");
    let problem = Options::from_settings(&dict! { "jinja_env" => dict! { "block_start_string" => "" } }).unwrap_err();
    assert!(problem.starts_with("jinja_env: block_start_string"));
}

#[test]
fn a_changed_file_is_parsed_again() {
    let world = World::default().with("a", "old");
    assert_eq!(world.template("{% include 'a' %}").unwrap(), "old");
    assert_eq!(world.with("a", "new").template("{% include 'a' %}").unwrap(), "new");
}

#[test]
fn an_sls_knows_its_folder() {
    let read = |sls, path, name| sls_variables(sls, path).get(name).unwrap().to_string();
    assert_eq!([read("a.b.c", "a/b/c.sls", "tpldir"), read("a.b", "a/b/init.sls", "sls_path")], ["a/b", "a_b"]);
    assert_eq!([read("top", "top.sls", "tpldir"), read("top", "top.sls", "slspath")], [".", ""]);
}

#[test]
fn file_filters_read_the_host() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), "abc").unwrap();
    std::os::unix::fs::symlink(".", folder.path().join("again")).unwrap();
    let template = format!(
        "{{% set d = {:?} %}}{{{{ d | path_join('a') | file_hashsum('md5') }}}} {{{{ d | list_files | length }}}}",
        folder.path()
    );
    assert_eq!(World::default().template(&template).unwrap(), "900150983cd24fb0d6963f7d28e17f72 3");
}

#[test]
fn counting_the_work_of_tera_does_not_change_what_it_renders() {
    let world = World::default();
    for (text, wanted) in [
        ("{% for i in range(end=3) | reverse -%}\n {{ i }}{%- endfor %}", "210"),
        ("{% for k, v in {'a': {'b': 1} } %}{{ k }}{{ v.b }}{% endfor %}", "a1"),
        ("{% set a = 1 if 2 in [2] else 3 %}{% set_global b = a == 1 %}{{ a }}{{ b }}", "1true"),
        ("{{ [i * 2 for i in [1, 2, 3] if i in [1, 3]] | join(sep=',') }}", "2,6"),
        (
            "{% raw %}{% for a in b %}{% endraw %}{# {% set it's = #}{{ 'for a in %} é' }}{é",
            "{% for a in b %}for a in %} é{é",
        ),
        ("{% set a %}x{% endset %}{% set b = pillar?.no %}{{ a }}{{ b | default(value='y') }}", "xy"),
        ("{% component c(n=1) -%} {{ n }}{% endcomponent %}{% set a = <c n={2} /> %}{{ a }}{{ <c /> }}", "21"),
    ] {
        assert_eq!(world.renderer.template("tera", source(text), &variables(), &world).unwrap(), wanted, "{text}");
    }
}

#[test]
fn a_runaway_tera_template_is_refused() {
    let world = World::with_options(zester_render::Options { max_steps: 200_000, ..Default::default() });
    for text in [
        "{% set r = range(end=999) %}{% for a in r %}{% for b in r %}{% for c in r %}{% endfor %}{% endfor %}{% endfor %}",
        "{% set r = range(end=999) %}{{ [[1 for b in r if false] for a in r] }}",
        "{% for a in range(end=999) %}{% if range(end=99999) %}{% endif %}{% endfor %}",
        "{% set s = 'ab' %}{% for a in range(end=60) %}{% set_global s = s ~ s %}{% endfor %}",
        "{% component c(n) %}{% if n %}{{ <c n={n - 1} /> }}{{ <c n={n - 1} /> }}{% endif %}{% endcomponent %}{{ <c n={18} /> }}",
    ] {
        let error = world.renderer.template("tera", source(text), &variables(), &world).unwrap_err();
        assert!(error.to_string().contains("steps of work"), "{text}: {error}");
    }
}
