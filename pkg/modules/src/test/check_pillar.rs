use zester_state::prelude::*;

use super::Pretence;

/// Fails unless the pillar has these keys, with these types.
#[derive(Params)]
pub struct CheckPillar {
    /// Any label.
    #[param(name = "name")]
    _name: Value,
    /// Keys that must exist.
    #[param(default)]
    present: Vec<String>,
    /// Keys that must be booleans.
    #[param(default)]
    boolean: Vec<String>,
    /// Keys that must be integers.
    #[param(default)]
    integer: Vec<String>,
    /// Keys that must be strings.
    #[param(default)]
    string: Vec<String>,
    /// Keys that must be lists.
    #[param(default)]
    listing: Vec<String>,
    /// Keys that must be mappings.
    #[param(default)]
    dictionary: Vec<String>,
    /// Also list the keys that pass.
    #[param(default)]
    verbose: bool,
}

impl State for CheckPillar {
    type Change = Pretence;

    fn check(&self, cx: &Context) -> Result<Check<Pretence>> {
        let wanted = [
            (&self.present, None),
            (&self.boolean, Some("a boolean")),
            (&self.integer, Some("an integer")),
            (&self.string, Some("a string")),
            (&self.listing, Some("a list")),
            (&self.dictionary, Some("a mapping")),
        ];
        if wanted.iter().all(|(keys, _)| keys.is_empty()) {
            fail!("test.check_pillar needs at least one key to check");
        }
        let pillar = Value::from(cx.pillar()?);
        let (mut faults, mut passed) = (String::new(), String::new());
        for (key, kind) in wanted.into_iter().flat_map(|(keys, kind)| keys.iter().map(move |key| (key, kind))) {
            match (pillar.traverse(key, ":").unwrap_or_default(), kind) {
                (Value::None, _) => faults += &format!("Pillar key \"{key}\" is missing.\n"),
                (value, Some(kind)) if value.kind() != kind => {
                    faults += &format!("Pillar key \"{key}\" is not {kind}.\n")
                }
                _ => passed += &format!("- {key}\n"),
            }
        }
        let listed = if self.verbose && !passed.is_empty() {
            format!("Those keys passed the check:\n{passed}")
        } else {
            String::new()
        };
        Pretence::new(faults.is_empty(), false, &(faults + &listed)).play().map(Check::Holds)
    }

    fn apply(&self, pretence: Pretence, _: &Context, _: Writer) -> Result<Report> {
        pretence.play()
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Pretence>>> {
        Ok(Pretence::reaction(cx))
    }
}
