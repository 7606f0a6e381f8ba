use zester_value::yaml::{self, DumpOptions, SortKeys};
use zester_value::{List, Value};

use crate::data;

fn dump(text: &str, options: &DumpOptions) -> String {
    yaml::dump(&data(text), options).unwrap()
}

#[test]
fn the_three_layouts() {
    let text = "{b: [1, {c: 2}], a: []}";
    assert_eq!(dump(text, &DumpOptions::flow()), "{a: [], b: [1, {c: 2}]}\n");
    assert_eq!(dump(text, &DumpOptions::block()), "a: []\nb:\n- 1\n- c: 2\n");
    assert_eq!(dump(text, &DumpOptions::default()), "a: []\nb:\n- 1\n- {c: 2}\n");
}

#[test]
fn ordered_mappings_and_keys_of_mixed_types_are_not_sorted() {
    let ordered = yaml::load_ordered("{b: 1, a: 2}").unwrap();
    assert_eq!(yaml::dump(&ordered, &DumpOptions::flow()).unwrap(), "{b: 1, a: 2}\n");
    let sorting = DumpOptions { sort_keys: SortKeys::Always, ..DumpOptions::flow() };
    assert_eq!(yaml::dump(&ordered, &sorting).unwrap(), "{a: 2, b: 1}\n");
    assert_eq!(dump("{b: 1, 2: 2}", &sorting), "{b: 1, 2: 2}\n");
}

#[test]
fn text_that_would_read_as_something_else_is_quoted() {
    let text = "['yes', '0644', '0800', '', '2020-01-01', 'a: b', '=', é, 1.0e+17, .nan, null]\n";
    assert_eq!(dump(text, &DumpOptions::flow()), text.replace("'0800'", "0800"));
}

#[test]
fn a_container_that_occurs_twice_gets_an_anchor() {
    assert_eq!(dump("{a: &x [1], b: *x}", &DumpOptions::flow()), "{a: &id001 [1], b: *id001}\n");
}

#[test]
fn long_lines_wrap_past_column_80() {
    let wrapped = dump(&format!("[{}]", "abcdefgh,".repeat(10)), &DumpOptions::flow());
    assert_eq!(wrapped, format!("[{}\n  abcdefgh]\n", ["abcdefgh,"; 9].join(" ")));
}

#[test]
fn bytes_are_written_as_binary() {
    assert_eq!(dump("a: !!binary /w==", &DumpOptions::block()), "a: !!binary |\n  /w==\n");
}

#[test]
fn a_list_that_holds_itself_needs_anchors() {
    let list = List::new();
    list.push(list.clone());
    let value = Value::from(list);
    assert_eq!(yaml::dump(&value, &DumpOptions::flow()).unwrap(), "&id001 [*id001]\n");
    assert!(yaml::dump(&value, &DumpOptions { anchors: false, ..DumpOptions::flow() }).is_err());
}
