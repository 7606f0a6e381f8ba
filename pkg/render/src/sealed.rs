//! The `age` and `gpg` renderers: they decrypt the armoured blocks in a document's values.

use base64::Engine;
use zester_value::{MAX_DEPTH, Value};

use crate::Environment;

#[derive(Clone, Copy, PartialEq)]
pub enum Cipher {
    Age,
    Gpg,
}

/// Why a secret cannot be decrypted, and where it is. It gives nothing away.
pub struct Undecrypted {
    /// The keys that lead to the value, the innermost first.
    keys: Vec<String>,
    cause: String,
}

impl std::fmt::Display for Undecrypted {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let path = self.keys.iter().rev().map(String::as_str).collect::<Vec<_>>().join(":");
        match self.keys.is_empty() {
            true => write!(out, "a secret cannot be decrypted: {}", self.cause),
            false => write!(out, "the secret at '{path}' cannot be decrypted: {}", self.cause),
        }
    }
}

impl Cipher {
    fn armour(self) -> [&'static str; 2] {
        match self {
            Self::Age => ["-----BEGIN AGE ENCRYPTED FILE-----", "-----END AGE ENCRYPTED FILE-----"],
            Self::Gpg => ["-----BEGIN PGP MESSAGE-----", "-----END PGP MESSAGE-----"],
        }
    }

    pub fn is_in(self, text: &str) -> bool {
        text.contains(self.armour()[0])
    }

    /// Mappings are changed in place.
    pub fn decrypt_within(self, value: &Value, env: &dyn Environment) -> Result<Value, Undecrypted> {
        self.within(value, env, 0)
    }

    fn within(self, value: &Value, env: &dyn Environment, depth: usize) -> Result<Value, Undecrypted> {
        let inner = |key: String, value: &Value| {
            let deeper = |Undecrypted { keys, cause }| Undecrypted { keys: [keys, vec![key]].concat(), cause };
            self.within(value, env, depth + 1).map_err(deeper)
        };
        match value {
            _ if depth > MAX_DEPTH => {}
            Value::Str(text) if self.is_in(text) => return self.decrypt_text(text, env, &mut Vec::new()),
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

    /// As in Salt, text around a block stays, and final newlines go. `secrets` gains what each block held.
    pub(crate) fn decrypt_text(
        self,
        text: &str,
        env: &dyn Environment,
        secrets: &mut Vec<String>,
    ) -> Result<Value, Undecrypted> {
        let ([begin, end], mut plain, mut rest) = (self.armour(), Vec::new(), text);
        let failed = |cause| Undecrypted { keys: Vec::new(), cause };
        while let Some((before, block)) = rest.split_once(begin) {
            let (body, after) = block.split_once(end).ok_or_else(|| failed("its END line is missing".into()))?;
            let secret = self.open(body, env).map_err(failed)?;
            secrets.extend(secret.as_deref().map(|secret| String::from_utf8_lossy(secret).into_owned()));
            plain.extend(before.bytes().chain(secret.unwrap_or_else(|| [begin, body, end].concat().into())));
            rest = after;
        }
        plain.extend(rest.trim_end_matches('\n').bytes());
        Ok(match String::from_utf8(plain) {
            Ok(text) => text.trim_end_matches('\n').into(),
            Err(binary) => Value::bytes(binary.into_bytes()),
        })
    }

    /// `None` if the block is to stay as it is.
    fn open(self, body: &str, env: &dyn Environment) -> Result<Option<Vec<u8>>, String> {
        // A one-line form spells the ends of its lines out.
        let body = body.replace("\\n", "\n");
        if self == Self::Gpg {
            let ([begin, end], lines) = (self.armour(), body.split('\n').map(str::trim).collect::<Vec<_>>());
            return env.decrypt_gpg(&format!("{begin}{}{end}\n", lines.join("\n")));
        }
        // YAML may have folded the lines.
        let body: String = body.split_whitespace().collect();
        env.decrypt(&base64::prelude::BASE64_STANDARD.decode(body).map_err(|_| "it is damaged")?).map(Some)
    }
}

/// Where a block held several values, each is a secret of its own.
pub(crate) fn note_parts(value: &Value, secrets: &[String], env: &dyn Environment) {
    // YAML may have folded, indented or unescaped a value, but leaves its longest word as it was.
    let is_part = |text: &str| {
        let word = text.split(|letter: char| !letter.is_alphanumeric()).max_by_key(|word| word.len());
        let word = word.filter(|word| !word.is_empty()).unwrap_or(text);
        secrets.iter().any(|secret| secret.contains(word))
    };
    if !secrets.is_empty() {
        zester_value::secret::each_text(value, 0, &mut |text| {
            if !text.is_empty() && is_part(text) {
                env.note_secret(text);
            }
        });
    }
}
