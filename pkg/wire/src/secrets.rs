//! Keeps the secrets in a job's arguments out of the job cache, the events and a minion's disk.

use zester_value::{Dict, Value, argument};

use crate::Call;

pub const MASK: &str = "<redacted>";
const SECRET_NAMES: [&str; 9] =
    ["password", "passwd", "passphrase", "secret", "token", "private_key", "api_key", "credential", "stdin"];
/// A shorter secret is masked only where it is a whole value: `1` or `web` is part of too much else.
const SHORTEST_INSIDE_TEXT: usize = 6;

/// The texts taken out of some arguments, to take them out of the returns as well.
#[derive(Clone, Default)]
pub struct Secrets {
    texts: Vec<String>,
    /// Whether the output is a secret in itself.
    hides_output: bool,
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    name == "pillar" || SECRET_NAMES.iter().any(|secret| name.contains(secret))
}

/// A password hash such as `$6$salt$hash`, or the password in `scheme://user:password@host`.
fn secret_in(word: &str) -> Option<&str> {
    let is_hash_letter = |c: char| c.is_ascii_alphanumeric() || "$./=,+".contains(c);
    let hash = ["$1$", "$2a$", "$2b$", "$2y$", "$5$", "$6$", "$7$", "$y$", "$gy$", "$argon2"]
        .iter()
        .filter_map(|prefix| word.get(word.find(prefix)?..)?.split(|c| !is_hash_letter(c)).next())
        .find(|hash| hash.len() >= 20);
    let in_url = || Some(word.split_once("://")?.1.split('/').next()?.rsplit_once('@')?.0.split_once(':')?.1);
    hash.or_else(in_url).filter(|secret| !secret.is_empty())
}

/// Whether the text may use YAML's aliases, through which a few bytes can stand for billions of values.
fn has_aliases(text: &str) -> bool {
    text.starts_with(['{', '[']) && text.contains('&') && text.contains('*')
}

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && !self.hides_output
    }

    /// Gives the calls as they may be kept, and remembers what it took out.
    pub fn take_from(&mut self, calls: &[Call]) -> Vec<Call> {
        let calls = calls.iter().map(|call| self.take_from_call(call)).collect();
        // The longest first, so that none is left in part.
        self.texts.sort_by(|left, right| right.len().cmp(&left.len()).then_with(|| left.cmp(right)));
        self.texts.dedup();
        calls
    }

    fn take_from_call(&mut self, call: &Call) -> Call {
        let (_, keywords) = argument::split_parsed(call.arguments.clone());
        let is_sensitive = keywords.get("sensitive").is_some_and(|flag| flag.is_true());
        let takes_secret = is_secret_name(&call.function);
        self.hides_output |= is_sensitive || takes_secret;
        // The first argument of these is a function's or a user's name.
        let public = usize::from(call.function == "state.single" || call.function.ends_with(".set_password"));
        let arguments = call.arguments.iter().enumerate().map(|(index, value)| {
            let is_secret = (is_sensitive || takes_secret) && (index >= public || value.as_dict().is_some());
            self.take_from_value(value, is_secret)
        });
        Call::new(&call.function, arguments.collect())
    }

    fn take_from_value(&mut self, value: &Value, is_secret: bool) -> Value {
        if let Some(dict) = value.as_dict() {
            let entry = |(key, value): (Value, Value)| {
                let is_secret = is_secret || is_secret_name(&key.to_string());
                (key, self.take_from_value(&value, is_secret))
            };
            return dict.iter().map(entry).collect::<Dict>().into();
        }
        if let Some(items) = value.to_vec() {
            return items.iter().map(|item| self.take_from_value(item, is_secret)).collect();
        }
        match value {
            Value::None | Value::Bool(_) => value.clone(),
            _ if is_secret => {
                self.texts.push(value.to_string());
                if let Some((_, text)) = value.as_str().and_then(argument::keyword) {
                    self.take_from_text_value(text);
                }
                MASK.into()
            }
            Value::Str(text) => self.take_from_text(text).into(),
            _ => value.clone(),
        }
    }

    /// The right side of `name=value`, which a minion reads as YAML.
    fn take_from_text_value(&mut self, text: &str) {
        match argument::parse(text) {
            _ if has_aliases(text) => self.texts.push(text.to_owned()),
            Value::Str(parsed) => self.texts.extend([text.to_owned(), parsed.to_string()]),
            parsed => drop(self.take_from_value(&parsed, true)),
        }
    }

    fn take_from_text(&mut self, text: &str) -> String {
        match argument::keyword(text) {
            Some((name, value)) if is_secret_name(name) || has_aliases(value) => {
                self.take_from_text_value(value);
                return format!("{name}={MASK}");
            }
            Some((name, value)) if value.starts_with(['{', '[']) => {
                let parsed = argument::parse(value);
                if parsed.as_str().is_none() {
                    let masked = self.take_from_value(&parsed, false);
                    return if masked == parsed { text.into() } else { format!("{name}={masked}") };
                }
            }
            _ => {}
        }
        let found: Vec<_> = text.split_whitespace().filter_map(secret_in).collect();
        self.texts.extend(found.iter().map(|secret| secret.to_string()));
        found.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    /// A return or an event's data as it may be kept.
    pub fn scrub(&self, value: &Value) -> Value {
        match value {
            Value::Str(_) | Value::Bytes(_) if self.hides_output => MASK.into(),
            _ => self.scrub_within(value),
        }
    }

    fn scrub_within(&self, value: &Value) -> Value {
        match value {
            Value::Str(text) if !self.texts.is_empty() => self.scrub_text(text).into(),
            Value::Int(_) | Value::Float(_) if self.holds_number(value) => MASK.into(),
            Value::List(list) => list.iter().map(|item| self.scrub_within(&item)).collect(),
            Value::Dict(dict) => self.scrub_dict(dict).into(),
            _ => value.clone(),
        }
    }

    fn holds_number(&self, number: &Value) -> bool {
        self.texts.iter().any(|secret| secret.len() >= SHORTEST_INSIDE_TEXT && *secret == number.to_string())
    }

    fn scrub_text(&self, text: &str) -> String {
        self.texts.iter().filter(|secret| !secret.is_empty()).fold(text.to_owned(), |text, secret| {
            if secret.len() >= SHORTEST_INSIDE_TEXT || text == *secret { text.replace(secret, MASK) } else { text }
        })
    }

    fn scrub_dict(&self, dict: &Dict) -> Dict {
        let scrubbed = Dict::new();
        for (original, value) in dict.iter() {
            let mut key = if self.texts.is_empty() { original.clone() } else { self.scrub_within(&original) };
            if key != original && scrubbed.lookup(&key).is_some() {
                key = format!("{key} {}", scrubbed.len()).into();
            }
            let is_output = self.hides_output && ["stdout", "stderr", "diff"].iter().any(|name| key == *name);
            let is_arguments = key == "arg" || key == "fun_args";
            let value = is_arguments.then(|| described_arguments(dict, &value)).flatten().unwrap_or(value);
            scrubbed.insert(key, if is_output { MASK.into() } else { self.scrub_within(&value) });
        }
        scrubbed
    }
}

/// `saltutil.find_job` and its like describe other jobs, arguments included.
fn described_arguments(job: &Dict, arguments: &Value) -> Option<Value> {
    let calls = Call::from_wire(&job.get("fun")?, arguments).ok().filter(|_| arguments.as_list().is_some())?;
    Some(Call::to_wire(&Secrets::default().take_from(&calls)).1)
}

#[cfg(test)]
mod tests {
    use zester_value::dict;

    use super::*;

    #[test]
    fn a_secret_is_taken_out_in_every_form_an_argument_can_have() {
        let keywords = |dict: Dict| argument::join(vec!["ana".into()], &dict);
        let words = |words: &[&str]| words.iter().map(|word| Value::from(*word)).collect();
        for call in [
            Call::new("user.add", keywords(dict! { "password" => "hunter22" })),
            Call::new("state.apply", keywords(dict! { "pillar" => dict! { "db" => vec!["hunter22"] } })),
            Call::new("cmd.run", keywords(dict! { "env" => dict! { "API_TOKEN" => "hunter22" } })),
            Call::new("state.single", keywords(dict! { "contents" => "hunter22", "sensitive" => true })),
            Call::new("user.add", words(&["password=hunter22"])),
            Call::new("state.apply", words(&["pillar={db: hunter22}"])),
            Call::new("cmd.run", words(&["ls", "env={PGPASSWORD: hunter22}"])),
            Call::new("cmd.run", words(&["login hunter22", "sensitive=true"])),
            Call::new("shadow.set_password", words(&["ana", "hunter22"])),
            Call::new("cmd.run", words(&["usermod -p '$6$saltsalt$hunter22hunter22' ana"])),
            Call::new("cmd.run", words(&["git clone https://ana:hunter22@git.example.test/x"])),
        ] {
            let mut secrets = Secrets::default();
            let kept = secrets.take_from(std::slice::from_ref(&call));
            let echo = secrets.scrub(&dict! { "echo" => call.arguments.clone() }.into());
            let (function, arguments) = Call::to_wire(std::slice::from_ref(&call));
            let described = Secrets::default().scrub(&dict! { "fun" => function, "arg" => arguments }.into());
            assert!(!format!("{kept:?}{echo}{described}").contains("hunter22"), "{kept:?} {echo} {described}");
        }
    }

    #[test]
    fn nesting_and_aliases_cannot_make_masking_endless() {
        let nested = (0..90).fold(Value::None, |inner, _| dict! { "fun" => "test.arg", "arg" => vec![inner] }.into());
        assert_eq!(Secrets::default().scrub(&nested), nested);
        let doubling: String = (1..60).map(|n| format!(", &a{n} [*a{0}, *a{0}]", n - 1)).collect();
        let call = Call::new("test.arg", vec![format!("x=[&a0 [1]{doubling}]").into()]);
        assert_eq!(Secrets::default().take_from(&[call])[0].arguments, ["x=<redacted>"]);
    }

    #[test]
    fn other_arguments_are_kept_as_they_are() {
        let arguments =
            argument::join(vec!["echo $1 $HOME".into(), "uid=15".into()], &dict! { "hash_password" => true });
        let mut secrets = Secrets::default();
        assert_eq!(secrets.take_from(&[Call::new("cmd.run", arguments.clone())])[0].arguments, arguments);
        assert!(secrets.is_empty());
    }
}
