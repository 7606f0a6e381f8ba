//! Reading a return that may lack any field.

use zester_value::Value;

pub(crate) fn text(value: &Value, key: &str) -> String {
    value.get(key).filter(|found| !found.is_none()).map(|found| found.to_string()).unwrap_or_default()
}

pub(crate) fn items(value: &Value, key: &str) -> Vec<Value> {
    value.get(key).and_then(|list| list.to_vec()).unwrap_or_default()
}
