use zester_value::json::{self, DumpOptions};
use zester_value::{Value, dict};

use crate::{assert_reads, data};

#[test]
fn numbers_and_escapes_read_as_in_python() {
    assert_reads(
        |text| json::load(text).unwrap(),
        &[
            (
                "[1, -0, 1.0, 1e2, 99999999999999999999, NaN, -Infinity]",
                "[1, 0, 1.0, 100.0, 99999999999999999999, nan, -inf]",
            ),
            (r#" {"a": 1, "b": "\u00e9\ud83d\ude00\/\n", "a": null} "#, r"{'a': None, 'b': 'é😀/\n'}"),
        ],
    );
}

#[test]
fn what_is_not_json_is_refused_with_its_position() {
    for text in
        ["", "01", "1.", "+1", "[1,]", "{'a': 1}", "\"a\nb\"", "\"\\x\"", "\"\\u12é\"", "1 2", &"[".repeat(9999)]
    {
        assert!(json::load(text).is_err(), "{text}");
    }
    assert_eq!(json::load("{\n \"a\" 1}").unwrap_err().to_string(), "Expecting ':' delimiter: line 2 column 6");
}

#[test]
fn output_is_that_of_python() {
    let value = data("{b: [é, 1.0e+16, {}], 1: null}");
    assert_eq!(json::dump(&value, &DumpOptions::default()).unwrap(), r#"{"b": ["é", 1e+16, {}], "1": null}"#);
    let options = DumpOptions { indent: Some(1), sort_keys: true, ensure_ascii: true, ..DumpOptions::default() };
    assert_eq!(
        json::dump(&value, &options).unwrap(),
        "{\n \"1\": null,\n \"b\": [\n  \"\\u00e9\",\n  1e+16,\n  {}\n ]\n}"
    );
}

#[test]
fn binary_data_is_an_error_unless_a_repr_will_do() {
    let value = Value::from(dict! { "a" => Value::bytes([0xff]) });
    assert!(json::dump(&value, &DumpOptions::default()).is_err());
    let options = DumpOptions { repr_fallback: true, ..DumpOptions::default() };
    assert_eq!(json::dump(&value, &options).unwrap(), r#"{"a": "b'\\xff'"}"#);
}
