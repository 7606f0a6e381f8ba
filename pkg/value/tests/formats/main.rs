//! The text formats. Expected values are what Salt 3008.4 gives, except where a test says otherwise.
#![cfg(test)]

mod arguments;
mod fuzz;
mod json;
mod merge;
mod yaml_dump;
mod yaml_load;

use zester_value::{Dict, Value, yaml};

fn data(text: &str) -> Value {
    yaml::load(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn mapping(text: &str) -> Dict {
    data(text).as_dict().unwrap().clone()
}

/// Checks that each text reads as the value whose Python `repr` is given.
fn assert_reads(read: impl Fn(&str) -> Value, cases: &[(&str, &str)]) {
    for (text, wanted) in cases {
        assert_eq!(format!("{:?}", read(text)), *wanted, "{text}");
    }
}
