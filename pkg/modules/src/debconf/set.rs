use super::database::Selection;
use zester_state::convert;
use zester_state::prelude::*;

/// Sets a package's answers. The package need not be installed yet.
#[derive(Params)]
#[params(lenient)]
pub struct Set {
    /// The package.
    name: String,
    /// Each question, with a mapping of its `type` and `value`.
    data: Dict,
}

impl Set {
    fn selection(&self, question: &Value, answer: &Value) -> Result<Selection> {
        let (Some(kind), Some(value)) = (answer.get("type"), answer.get("value")) else {
            fail!("the answer to '{question}' needs a 'type' and a 'value'")
        };
        let value = match kind.as_str() {
            Some("boolean") => convert::<Option<bool>>("value", &value)?.unwrap_or(false).to_string(),
            _ => convert::<Option<Vec<String>>>("value", &value)?.unwrap_or_default().join(", "),
        };
        let (question, value) = (question.to_string(), value.trim().to_owned());
        Ok(Selection { package: self.name.clone(), question, kind: kind.to_string(), value })
    }
}

impl State for Set {
    type Change = Vec<Selection>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Selection>>> {
        let selections = self.data.iter().map(|(question, answer)| self.selection(&question, &answer));
        super::check(cx, selections.collect::<Result<_>>()?)
    }

    fn apply(&self, selections: Vec<Selection>, _: &Context, host: Writer) -> Result<Report> {
        super::apply(&selections, host)
    }
}
