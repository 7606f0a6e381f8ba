use zester_value::{Value, argument, dict};

use crate::assert_reads;

#[test]
fn a_word_is_yaml_only_where_that_is_plainly_meant() {
    assert_reads(
        argument::parse,
        &[
            ("1500", "1500"),
            ("True", "True"),
            ("None", "None"),
            ("'007'", "'007'"),
            ("[a, 1]", "['a', 1]"),
            ("{a: 1}", "{'a': 1}"),
            ("echo a: b", "'echo a: b'"),
            ("- a", "'- a'"),
            ("pass #word", "'pass #word'"),
            ("1_000", "'1_000'"),
            ("*.conf", "'*.conf'"),
            ("|", "'|'"),
            ("", "''"),
        ],
    );
}

#[test]
fn keywords_are_taken_out_and_can_be_put_back() {
    let words = ["deploy", "uid=1500", "a==b", "echo x=1", "text=one\ntwo"].map(Value::from);
    let (positional, keywords) = argument::split(words.into());
    assert_eq!(positional, ["deploy", "a==b", "echo x=1"]);
    assert_eq!(keywords, dict! { "uid" => 1500, "text" => "one\ntwo" });
    assert_eq!(argument::split(argument::join(positional.clone(), &keywords)), (positional, keywords));
}
