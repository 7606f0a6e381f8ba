//! Content that is given in the state, the pillar or the grains.

use zester_state::prelude::*;

use zester_kit::edit::{Encoding, Unencodable, split_lines};
use zester_kit::files::work::Body;
use zester_kit::source::Template;

use crate::secrets::SecretRef;

/// A file's content, where it has no source.
#[derive(Params)]
pub struct Contents {
    /// The content: text, a list of lines, or `{secret: PATH}` for an age file.
    #[param(alias = "content")]
    contents: Option<Value>,
    /// The pillar key that holds the content, or several to join.
    contents_pillar: Option<Vec<String>>,
    /// The grain that holds the content, or several to join.
    contents_grains: Option<Vec<String>>,
    /// What separates the parts of those keys.
    #[param(default = ":")]
    contents_delimiter: String,
    /// End the content with a newline.
    #[param(default = true)]
    contents_newline: bool,
    /// Accept empty content.
    #[param(default = true)]
    allow_empty: bool,
    #[param(flatten)]
    encoded: Encoded,
}

/// How text becomes bytes.
#[derive(Params)]
pub struct Encoded {
    /// The file's encoding, if not UTF-8.
    pub encoding: Option<Encoding>,
    /// What to do with characters that the encoding lacks.
    #[param(default = "strict")]
    encoding_errors: Unencodable,
}

impl Encoded {
    pub fn bytes(&self, text: String) -> Result<Vec<u8>> {
        match self.encoding {
            Some(encoding) => encoding.encode(&text, self.encoding_errors),
            None => Ok(text.into_bytes()),
        }
    }
}

/// A scalar as one piece of text, and a list as several.
pub fn pieces(value: &Value) -> Result<Vec<String>> {
    let text = |value: &Value| match SecretRef::is_meant(value) {
        true => Err(Error::public(
            "{secret: PATH} works only as the whole `contents` of file.managed. Use an encrypted pillar value",
        )),
        false => Ok(String::from_arg(value).unwrap_or_else(|| value.to_string())),
    };
    value.to_vec().unwrap_or_else(|| vec![value.clone()]).iter().map(text).collect()
}

impl Contents {
    pub fn is_given(&self) -> Result<bool> {
        match [self.contents.is_some(), self.contents_pillar.is_some(), self.contents_grains.is_some()] {
            [false, false, false] => Ok(false),
            [true, false, false] | [false, true, false] | [false, false, true] => Ok(true),
            _ => fail!("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"),
        }
    }

    fn look_up(&self, data: Dict, kind: &str, keys: &[String]) -> Result<Value> {
        let data = Value::from(data);
        let find = |key: &String| {
            data.traverse(key, &self.contents_delimiter)
                .ok_or_else(|| Error::new(format!("{kind} {key} does not exist")))
        };
        match keys {
            [only] => find(only),
            _ => Ok(keys
                .iter()
                .map(|key| Ok(pieces(&find(key)?)?.join("\n")))
                .collect::<Result<Vec<_>>>()?
                .join("\n")
                .into()),
        }
    }

    /// A secret is written byte for byte.
    pub fn body(&self, cx: &Context, template: &Template, variables: impl FnOnce() -> Dict) -> Result<Option<Body>> {
        let Some(given) = self.contents.as_ref().filter(|given| SecretRef::is_meant(given)) else {
            return Ok(self.bytes(cx, template, variables)?.map(Body::from));
        };
        if template.language().is_some() || self.encoded.encoding.is_some() {
            fail!("A secret is written as it is, so it takes no 'template' and no 'encoding'");
        }
        Ok(Some(Body::Secret(zester_state::convert::<SecretRef>("contents", given)?.open_masked(cx)?)))
    }

    fn bytes(&self, cx: &Context, template: &Template, variables: impl FnOnce() -> Dict) -> Result<Option<Vec<u8>>> {
        let value = match (&self.contents, &self.contents_pillar, &self.contents_grains) {
            (_, Some(keys), _) => self.look_up(cx.pillar()?, "Pillar", keys)?,
            (_, _, Some(keys)) => self.look_up(cx.grains(), "Grain", keys)?,
            (contents, ..) => contents.clone().unwrap_or_default(),
        };
        if !self.allow_empty && !value.is_true() && self.is_given()? {
            fail!("The content would be empty. Set allow_empty to True to allow the managed file to be empty.");
        }
        let mut text = String::new();
        match &value {
            Value::None => return Ok(None),
            Value::Bytes(_) if template.language().is_some() && String::from_arg(&value).is_none() => {
                fail!("The content is binary data, which cannot be a template")
            }
            Value::Bytes(bytes) if template.language().is_none() => return Ok(Some(bytes.to_vec())),
            Value::List(list) if list.is_empty() => fail!("The content is an empty list. SLS is likely malformed."),
            _ => pieces(&value)?.iter().flat_map(|piece| split_lines(piece)).for_each(|line| text.extend([line, "\n"])),
        }
        if !self.contents_newline {
            text.truncate(text.trim_end_matches('\n').len());
        }
        if let Some(language) = template.language() {
            text = template.render_text(cx, language, &text, variables())?;
        }
        self.encoded.bytes(text).map(Some)
    }
}
