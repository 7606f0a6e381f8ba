use super::*;

/// `vars.n` is 7, `vars.list` is a list, and every register is unknown.
fn scope(reference: &Reference) -> Evaluated {
    match reference {
        Reference::Var(name) if name == "n" => Ok(Some(7.into())),
        Reference::Var(name) if name == "list" => Ok(Some(vec![1].into())),
        Reference::Register { .. } => Ok(None),
        _ => Err("undefined".into()),
    }
}

fn truth(text: &str) -> Result<Option<bool>, String> {
    Expression::parse(text)?.truth(&scope)
}

fn interpolated(text: &str) -> Evaluated {
    Interpolated::parse(&text.into())?.evaluate(&scope)
}

#[test]
fn negation_covers_a_comparison_and_or_binds_loosest() {
    for text in
        ["!vars.n == 8", "true || false && false", "vars.n >= 7.0", "'a' < \"b\"", "null == null", "'\\d' != 'd'"]
    {
        assert_eq!(truth(text), Ok(Some(true)), "{text}");
    }
}

#[test]
fn nothing_is_coerced_and_there_is_no_arithmetic() {
    let refused = ["vars.n == '7'", "vars.n == null", "vars.list == vars.list", "true < false", "vars.n", "1 < 2 < 3"];
    for text in refused.into_iter().chain(["n == 7", "item.x", "vars.a.b", "1 + 1 == 2", "-1 < 0", &"(".repeat(9999)]) {
        assert!(truth(text).is_err(), "{text}");
    }
}

#[test]
fn an_undefined_name_is_an_error_only_if_it_is_reached() {
    assert_eq!(truth("false && vars.nothing"), Ok(Some(false)));
    assert!(truth("true && vars.nothing").is_err());
}

#[test]
fn unknown_spreads_unless_the_other_side_decides() {
    let with = |rest| truth(&format!("!registers.r.exit_code == 0 {rest}")).unwrap();
    assert_eq!(
        ["", "&& true", "&& false", "|| true", "|| false"].map(with),
        [None, None, Some(false), Some(true), None]
    );
    assert_eq!(interpolated("a {{ registers.r.stdout }}"), Ok(None));
}

#[test]
fn one_token_keeps_its_type_and_others_print_scalars() {
    assert_eq!(interpolated("{{ vars.list }}"), Ok(Some(vec![1].into())));
    assert_eq!(
        interpolated("{{vars.n}} {{ 7.0 }} {{ null }} {{ true }} {{ '}}' }} \\{{ x"),
        Ok(Some("7 7.0 null true }} {{ x".into()))
    );
    assert!(interpolated("x{{ vars.list }}").is_err() && interpolated("{{ vars.n").is_err());
}

#[test]
fn a_template_refuses_only_complete_tags() {
    let offset = |text| Text::parse(text, true).err().map(|(offset, _)| offset);
    assert_eq!(["ab{% if {{ 1 }} %}", "{# note #}"].map(offset), [Some(2), Some(0)]);
    assert_eq!(["{% open", "{% {{ '%}' }}", "${#list} #}", "{{ \"{%\" }} %}", "{%}"].map(offset), [None; 5]);
}
