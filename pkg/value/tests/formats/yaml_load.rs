use zester_value::yaml::{self, Event, Reader, Style};
use zester_value::{Value, text};

use crate::{assert_reads, data};

fn assert_refused(text: &str, line: u32, cause: &str) {
    let error = yaml::load(text).unwrap_err();
    assert!(error.line == line && error.message.contains(cause), "{error}");
}

#[test]
fn only_the_usual_spellings_of_yes_and_no_are_booleans() {
    assert_reads(data, &[("[yes, Yes, on, OFF, 'yes']", "[True, True, True, False, 'yes']")]);
    assert_reads(data, &[("[y, n, yEs, None, ~, NULL]", "['y', 'n', 'yEs', 'None', None, None]")]);
}

#[test]
fn a_leading_zero_is_not_octal() {
    assert_reads(data, &[("[0644, 00, -0644, 0800, 0o644]", "[644, 0, -420, '0800', '0o644']")]);
}

#[test]
fn integers_have_bases_and_separators_and_are_exact() {
    assert_reads(data, &[("[0x1F, 0b11, 1_000, +7, 99999999999999999999]", "[31, 3, 1000, 7, 99999999999999999999]")]);
}

#[test]
fn an_integer_beyond_128_bits_keeps_its_digits() {
    let digits = "1234567890".repeat(5);
    assert_eq!(data(&digits), Value::from(digits));
}

#[test]
fn colons_make_a_number_in_base_sixty() {
    assert_reads(data, &[("- 22:22\n- 1:30.5\n- 80:80\n- 01:30", "[1342, 90.5, '80:80', '01:30']")]);
}

#[test]
fn a_float_needs_a_point_and_a_signed_exponent() {
    assert_reads(
        data,
        &[("[1e3, 1.0e3, 1.0e+3, 1.10, .5, -.5, -.inf]", "['1e3', '1.0e3', 1000.0, 1.1, 0.5, '-.5', -inf]")],
    );
}

#[test]
fn dates_stay_text() {
    assert_reads(data, &[("- 2020-01-01\n- 2020-01-01 10:00:00", "['2020-01-01', '2020-01-01 10:00:00']")]);
}

#[test]
fn an_equals_sign_is_a_key_but_not_a_value() {
    assert_reads(data, &[("=: 1", "{'=': 1}")]);
    assert_refused("a: 1\nb: =", 2, "quotes");
    assert_refused("a: <<", 1, "quotes");
}

#[test]
fn a_second_document_and_a_second_anchor_of_one_name_are_refused() {
    assert_refused("a: 1\n---\nb: 2", 2, "single document");
    assert_refused("a: &x 1\nb: &x 2", 2, "first defined on line 1");
}

#[test]
fn a_duplicate_key_names_both_lines() {
    assert_refused("a: 1\nb: 2\na: 3", 3, "found conflicting ID 'a', first used on line 1");
    assert_refused("1: a\ntrue: b", 2, "conflicting ID");
}

#[test]
fn merged_keys_come_first_and_own_keys_win() {
    assert_reads(
        data,
        &[
            ("- &a {x: 1, y: 2}\n- {z: 3, y: 4, <<: *a}", "[{'x': 1, 'y': 2}, {'x': 1, 'z': 3, 'y': 4}]"),
            ("<<: [{a: 1}, {b: 2}]", "{'b': 2, 'a': 1}"),
        ],
    );
    assert_refused("<<: [{a: 1}, {a: 2}]", 1, "conflicting ID 'a'");
    assert_refused("<<: 3", 1, "expected a mapping for merging");
}

#[test]
fn known_tags_set_the_type() {
    assert_reads(
        data,
        &[
            ("[!!python/unicode 1, !!str yes, !!int '7', !!float 1]", "['1', 'yes', 7, 1.0]"),
            ("[!!binary YQ, !!binary YQ==, !!omap {b: 1, a: 2}]", "[b'a', b'a', {'b': 1, 'a': 2}]"),
        ],
    );
    assert_refused("!!omap [a: 1]", 1, "`!!omap` is not supported on a list");
    assert_refused("a: !!python/object/apply:os.system [id]", 1, "not supported");
}

#[test]
fn an_error_does_not_quote_an_unquoted_password() {
    for text in ["password: !hunter2", "password: *hunter2", "password: @hunter2"] {
        assert!(!yaml::load(text).unwrap_err().to_string().contains("hunter2"));
    }
}

#[test]
fn syntax_errors_give_the_line_and_the_cause() {
    assert_refused("a:\n\tb: 1", 2, "tab");
    assert_refused("a:\n  b: 1\n c: 2", 3, "starts on line 1");
    assert_refused("a: 1\nb: \u{7}", 2, "control characters");
    assert_refused("a: 1\nb:\u{a0}2\nc: 3", 3, "line 2 has a no-break space");
    assert_refused("```yaml\na: 1", 1, "backtick");
    assert_refused("a: {{ b }}", 1, "quote a value");
}

#[test]
fn under_indented_flow_and_a_missing_final_newline_are_read() {
    assert_reads(data, &[("a:\n  b: [1,\n2]", "{'a': {'b': [1, 2]}}"), ("a: |\n  text", "{'a': 'text'}")]);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    assert_eq!(data("\u{feff}é: |\r\n  one\r\n  two\r\n"), data("é: |\n  one\n  two\n"));
    assert_eq!(data("# only a comment"), Value::None);
}

#[test]
fn deep_nesting_is_refused_also_when_aliases_build_it() {
    assert_refused(&"[".repeat(100_000), 1, "nests");
    let chain: String = (1..500).map(|n| format!("- &a{n} [*a{}]\n", n - 1)).collect();
    assert_refused(&format!("- &a0 []\n{chain}"), 201, "nests");
    assert_refused("&a [*a]", 1, "inside the node");
}

#[test]
fn aliases_that_multiply_are_refused() {
    let levels: String = (1..30).map(|n| format!("- &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    assert_refused(&format!("- &a0 x\n{levels}"), 8, "aliases expand");
}

#[test]
fn keys_and_items_have_lines() {
    let marked = yaml::load_marked("a: 1\nb:\n  - x\n\n  - c:\n      d: 2\n", true).unwrap();
    let line = |path: &[Value]| marked.line_of(&path.iter().collect::<Vec<_>>());
    assert_eq!(line(&["b".into()]), Some(2));
    assert_eq!(line(&["b".into(), 1.into(), "c".into(), "d".into()]), Some(6));
    assert_eq!(line(&["b".into(), 1.into(), "absent".into()]), Some(5));
    assert!(marked.value.as_dict().unwrap().is_ordered());
}

#[test]
fn the_reader_shows_anchors_tags_and_styles() {
    let mut reader = Reader::new("\n&a !t 'yes'");
    assert_eq!(reader.next_event().unwrap().0, Event::DocumentStart);
    let properties = yaml::Properties { anchor: Some("a"), tag: Some("!t") };
    assert_eq!(
        reader.next_event().unwrap(),
        (Event::Scalar { text: "yes", style: Style::SingleQuoted, properties }, 2)
    );
}

#[test]
fn text_that_is_not_utf8_is_refused_with_its_line() {
    assert_eq!(text::decode(b"\xef\xbb\xbfa"), Ok("a"));
    assert_eq!(text::decode(b"a\ncaf\xe9"), Err(text::Error::NotUtf8 { byte: 0xe9, line: 2 }));
    assert_eq!(text::decode(b"\xff\xfea\0"), Err(text::Error::Utf16));
}
