//! Keeps the secrets in a job's arguments out of the job cache, the events and a minion's disk.

use zester_value::secret::{self, Audience, MASK, Texts};
use zester_value::{Dict, Value, argument};

use crate::Call;

/// Lines of `FUNCTION PARAMETER POSITION`. `make docs` writes it from the declarations, and a test compares the two.
const DECLARED: &str = include_str!("../secret-parameters.txt");
/// For what has no declaration: the functions of Salt's minions, and the keys of a mapping such as `env`.
const SUSPECT_WORDS: [&str; 8] =
    ["password", "passwd", "passphrase", "secret", "token", "private_key", "api_key", "credential"];

/// The texts taken out of some arguments, to take them out of the returns as well.
#[derive(Clone, Default)]
pub struct Secrets {
    texts: Texts,
    /// Whether the output is a secret in itself.
    hides_output: bool,
}

fn declared() -> impl Iterator<Item = (&'static str, &'static str, usize)> {
    DECLARED.lines().filter_map(|line| {
        let mut words = line.split(' ');
        Some((words.next()?, words.next()?, words.next()?.parse().ok()?))
    })
}

fn is_suspect(name: &str) -> bool {
    let name = name.to_lowercase();
    SUSPECT_WORDS.iter().any(|word| name.contains(word)) || name.ends_with("_pass") || name.ends_with("_pwd")
}

/// `module.run` and its kin pass any function's arguments on, so a declared name counts everywhere.
fn is_secret_name(name: &str) -> bool {
    is_suspect(name) || declared().any(|(_, parameter, _)| parameter == name)
}

/// Whether the text may use YAML's aliases, through which a few bytes can stand for billions of values.
fn has_aliases(text: &str) -> bool {
    text.starts_with(['{', '[']) && text.contains('&') && text.contains('*')
}

/// Whether the caller wants the pillar's decrypted values as they are.
pub fn asks_for_secrets(call: &Call) -> bool {
    call.function.starts_with("pillar.") && call.keywords().get("unmask").is_some_and(|flag| flag.is_true())
}

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && !self.hides_output
    }

    pub fn hides_output(&self) -> bool {
        self.hides_output
    }

    /// Gives the calls as they may be kept, and remembers what it took out.
    pub fn take_from(&mut self, calls: &[Call]) -> Vec<Call> {
        calls.iter().map(|call| self.take_from_call(call)).collect()
    }

    fn take_from_call(&mut self, call: &Call) -> Call {
        let (_, keywords) = argument::split_parsed(call.arguments.clone());
        let is_set = |name: &str| keywords.get(name).is_some_and(|flag| flag.is_true());
        let is_hidden = ["sensitive", "no_log", "password_hash"].into_iter().any(is_set) || is_suspect(&call.function);
        self.hides_output |= is_hidden;
        // The first argument of these is a function's or a user's name.
        let public = usize::from(
            ["state.single", "state.rehearse_single"].contains(&&*call.function)
                || call.function.ends_with(".set_password"),
        );
        let mut positions = 0..;
        let arguments = call.arguments.iter().enumerate().map(|(index, value)| {
            let is_named = value.get("__kwarg__").is_some() || value.as_str().and_then(argument::keyword).is_some();
            let position = (!is_named).then(|| positions.next()).flatten();
            let is_declared = declared().any(|(function, _, at)| function == call.function && Some(at) == position);
            let is_secret = is_declared || (is_hidden && (index >= public || value.as_dict().is_some()));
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
                self.texts.add_within(value);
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
            _ if has_aliases(text) => self.texts.add(text),
            Value::Str(parsed) => [text, &parsed].into_iter().for_each(|form| self.texts.add(form)),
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
        secret::shaped(text).for_each(|found| self.texts.add(found));
        Audience::Record.mask(text).into()
    }

    /// A return or an event's data as it may be kept.
    pub fn scrub(&self, value: &Value) -> Value {
        match value {
            Value::Str(_) | Value::Bytes(_) if self.hides_output => MASK.into(),
            _ => Audience::RecordOf(&self.texts).mask_value(&self.without_fields(value)),
        }
    }

    /// Hides the fields that are secret whatever they hold.
    fn without_fields(&self, value: &Value) -> Value {
        let field = |dict: &Dict, key: &Value, value: Value| {
            let is_output = self.hides_output && ["stdout", "stderr", "diff"].iter().any(|name| key == name);
            let is_arguments = *key == "arg" || *key == "fun_args";
            let value = is_arguments.then(|| described_arguments(dict, &value)).flatten().unwrap_or(value);
            if is_output { MASK.into() } else { self.without_fields(&value) }
        };
        match value {
            Value::List(list) => list.iter().map(|item| self.without_fields(&item)).collect(),
            Value::Dict(dict) => {
                dict.iter().map(|(key, value)| (key.clone(), field(dict, &key, value))).collect::<Dict>().into()
            }
            _ => value.clone(),
        }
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
            Call::new("state.single", keywords(dict! { "contents" => "hunter22", "no_log" => true })),
            Call::new("state.single", keywords(dict! { "https_pass" => "hunter22" })),
            Call::new("state.single", keywords(dict! { "source" => "https://hunter22@files.example.test/x" })),
            Call::new(
                "state.sls",
                keywords(dict! { "pillar" => dict! { "key" => "a first line\nhunter22 and more" } }),
            ),
            Call::new("postgres.db_list", words(&["ana", "db1", "5432", "main", "hunter22"])),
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
