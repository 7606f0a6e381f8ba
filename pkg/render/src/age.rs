//! The `age` renderer: decrypts the armoured blocks in a document's values.

use base64::Engine;
use zester_value::{MAX_DEPTH, Value};

use crate::Environment;

const BEGIN: &str = "-----BEGIN AGE ENCRYPTED FILE-----";
const END: &str = "-----END AGE ENCRYPTED FILE-----";

/// The keys that lead to a value, the innermost first, and why it cannot be decrypted.
pub(crate) type Failure = (Vec<String>, String);

pub(crate) fn decrypt_within(value: &Value, env: &dyn Environment, depth: usize) -> Result<Value, Failure> {
    let inner = |key: String, value: &Value| {
        decrypt_within(value, env, depth + 1).map_err(|(keys, cause)| ([keys, vec![key]].concat(), cause))
    };
    match value {
        _ if depth > MAX_DEPTH => {}
        Value::Str(text) if text.contains(BEGIN) => return decrypted(text, env).map_err(|cause| (Vec::new(), cause)),
        Value::List(list) => {
            return list.iter().enumerate().map(|(index, item)| inner(index.to_string(), &item)).collect();
        }
        Value::Dict(dict) => {
            for (key, value) in dict.iter().collect::<Vec<_>>() {
                let plain = inner(key.to_string(), &value)?;
                dict.insert(key, plain);
            }
        }
        _ => {}
    }
    Ok(value.clone())
}

/// As with Salt's `gpg` renderer, text around a block stays, and final newlines go.
fn decrypted(text: &str, env: &dyn Environment) -> Result<Value, String> {
    let (mut plain, mut rest) = (Vec::new(), text);
    while let Some((before, block)) = rest.split_once(BEGIN) {
        let (body, after) = block.split_once(END).ok_or("its END line is missing")?;
        // YAML may have folded the lines, and a one-line form spells their ends out.
        let body: String = body.replace("\\n", "").split_whitespace().collect();
        let sealed = base64::prelude::BASE64_STANDARD.decode(body).map_err(|_| "it is damaged")?;
        plain.extend(before.bytes().chain(env.decrypt(&sealed)?));
        rest = after;
    }
    plain.extend(rest.trim_end_matches('\n').bytes());
    Ok(match String::from_utf8(plain) {
        Ok(text) => text.trim_end_matches('\n').into(),
        Err(binary) => Value::bytes(binary.into_bytes()),
    })
}
