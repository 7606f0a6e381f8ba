use zester_fileserver::SaltUrl;
use zester_render::Source as Text;
use zester_state::prelude::*;

use super::{Digest, Fetching, Source};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A template language. `true` means Jinja, and `false` none.
pub struct Language(pub Option<String>);

impl FromArg for Language {
    fn expected() -> String {
        "jinja, tera or py".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let named = || value.as_str().map(|name| Some(name.to_owned()).filter(|name| !name.is_empty()));
        value.as_bool().map(|is_on| is_on.then(|| "jinja".to_owned())).or_else(named).map(Self)
    }
}

/// How content is rendered.
#[derive(Params)]
pub struct Template {
    /// The template language.
    pub template: Option<Language>,
    /// Variables for the template.
    pub defaults: Option<Variables>,
    /// Variables for the template, which replace those of `defaults`.
    pub context: Option<Variables>,
}

/// A mapping. Any empty value, as a template may leave behind, counts as one.
pub struct Variables(Dict);

impl FromArg for Variables {
    fn expected() -> String {
        Dict::expected()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        Dict::from_arg(value).or_else(|| (!value.is_true()).then(Dict::new)).map(Self)
    }
}

impl Template {
    pub fn language(&self) -> Option<&str> {
        self.template.as_ref()?.0.as_deref()
    }

    /// Renders text that is not from a file. `variables` are the state's own, which the user's replace.
    pub fn render_text(&self, cx: &Context, language: &str, text: &str, variables: Dict) -> Result<String> {
        cx.render(language, Text { name: "<contents>", saltenv: &cx.saltenv(), text }, &self.over(variables))
    }

    /// A source that is not text comes back as it is.
    pub fn render(
        &self,
        cx: &Context,
        language: &str,
        source: &Source,
        (how, expected): (&Fetching, Option<&Digest>),
        variables: Dict,
    ) -> Result<Vec<u8>> {
        let bytes = source.read(cx, how, expected)?;
        let text = match zester_value::text::decode(&bytes).map(|_| str::from_utf8(&bytes)) {
            Ok(Ok(text)) => text,
            Err(error) if !crate::edit::diff::is_binary(&bytes) => fail!("{source}:{}: {error}", error.line()),
            _ => return Ok(bytes.to_vec()),
        };
        let (name, saltenv) = match SaltUrl::parse(&source.url) {
            Some(url) => (url.path.to_owned(), super::environment(cx, &url)),
            None => (source.to_string(), cx.saltenv()),
        };
        let mut rendered = cx.render(language, Text { name: &name, saltenv: &saltenv, text }, &self.over(variables))?;
        // Whatever reads the file may need the mark.
        if text.starts_with(BYTE_ORDER_MARK) && !rendered.starts_with(BYTE_ORDER_MARK) {
            rendered.insert(0, BYTE_ORDER_MARK);
        }
        Ok(rendered.into_bytes())
    }

    fn over(&self, variables: Dict) -> Dict {
        for given in [&self.defaults, &self.context].into_iter().flatten() {
            variables.extend(given.0.iter());
        }
        variables
    }
}
