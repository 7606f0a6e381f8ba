use zester_state::prelude::*;

use zester_kit::source::{Fetching, Source, Template};

/// Text from other files, which are Jinja templates unless `template` says otherwise.
#[derive(Params)]
pub struct Sourced {
    /// A file to take text from.
    #[param(default)]
    source: Vec<Source>,
    /// Its hash.
    source_hash: Option<String>,
    /// Several files to take text from, in order.
    #[param(default)]
    sources: Vec<Source>,
    /// Their hashes.
    #[param(default)]
    source_hashes: Vec<Option<String>>,
    #[param(flatten)]
    template: Template,
}

impl Sourced {
    pub fn texts(&self, cx: &Context) -> Result<Vec<String>> {
        if !self.source.is_empty() && !self.sources.is_empty() {
            fail!("source and sources are mutually exclusive");
        } else if self.source_hash.is_some() && !self.source_hashes.is_empty() {
            fail!("source_hash and source_hashes are mutually exclusive");
        } else if !self.source.is_empty() {
            let source = Source::first_of(cx, &self.source, &Fetching::UNVERIFIED)?;
            return Ok(vec![self.text(cx, source, self.source_hash.clone())?]);
        }
        let hashes = self.source_hashes.iter().cloned().chain(std::iter::repeat(None));
        self.sources.iter().zip(hashes).map(|(source, hash)| self.text(cx, source, hash)).collect()
    }

    fn text(&self, cx: &Context, source: &Source, hash: Option<String>) -> Result<String> {
        let source_hash = hash.or_else(|| source.hash.clone()).filter(|_| !source.url.starts_with("salt://"));
        let how = Fetching { skip_verify: source_hash.is_none(), source_hash, ..Fetching::UNVERIFIED };
        let digest = source.digest(cx, &how, "")?;
        let bytes = match if self.template.template.is_some() { self.template.language() } else { Some("jinja") } {
            Some(language) => self.template.render(cx, language, source, (&how, digest.as_ref()), Dict::new())?,
            None => source.read(cx, &how, digest.as_ref())?.to_vec(),
        };
        Ok(zester_value::text::decode(&bytes).map_err(|error| Error::from(error).context(source))?.to_owned())
    }
}
