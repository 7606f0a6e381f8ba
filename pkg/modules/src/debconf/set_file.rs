use super::database::Selection;
use zester_state::prelude::*;

use zester_kit::source::{Fetching, Source, Template};

/// Sets the answers in a file of lines `package question type value`.
#[derive(Params)]
#[params(lenient)]
pub struct SetFile {
    /// Any label.
    #[param(name = "name")]
    _name: Value,
    /// The file's path or URL.
    source: Source,
    #[param(flatten)]
    template: Template,
}

impl SetFile {
    fn selections(&self, cx: &Context) -> Result<Vec<Selection>> {
        let (source, how) = (&self.source, &Fetching::UNVERIFIED);
        let bytes = match self.template.language() {
            Some(language) => self.template.render(cx, language, source, (how, None), Dict::new())?,
            None => source.read(cx, how, None)?.to_vec(),
        };
        let text = zester_value::text::decode(&bytes).map_err(|error| Error::from(error).context(source))?;
        let (mut selections, mut joined) = (Vec::new(), String::new());
        for (line, number) in text.lines().zip(1..) {
            if let Some(continued) = line.strip_suffix('\\') {
                joined += continued;
                continue;
            }
            let line = std::mem::take(&mut joined) + line;
            if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
                let malformed =
                    || Error::new(format_args!("{source}:{number}: expected `package question type value`"));
                selections.push(selection(&line).ok_or_else(malformed)?);
            }
        }
        Ok(selections)
    }
}

fn selection(mut line: &str) -> Option<Selection> {
    let mut word = || {
        let word;
        (word, line) = line.trim_start().split_once(char::is_whitespace).unwrap_or((line.trim_start(), ""));
        (!word.is_empty()).then(|| word.to_owned())
    };
    let (package, question, kind) = (word()?, word()?, word()?);
    Some(Selection { package, question, kind, value: line.trim().to_owned() })
}

impl State for SetFile {
    type Change = Vec<Selection>;

    fn check(&self, cx: &Context) -> Result<Check<Vec<Selection>>> {
        super::check(cx, self.selections(cx)?)
    }

    fn apply(&self, selections: Vec<Selection>, _: &Context, host: Writer) -> Result<Report> {
        super::apply(&selections, host)
    }
}
