use openssl::base64::decode_block;
use zester_host::files::Attributes;
use zester_kit::files::path;
use zester_kit::files::work::Work;
use zester_kit::source::Algorithm;
use zester_state::prelude::*;

choices!(
    enum Encoding {
        Base64 = "base64",
    }
);

/// Keeps a file whose content is given in base64.
#[derive(Params)]
pub struct Decode {
    /// The absolute path.
    name: String,
    /// The content, encoded.
    #[param(secret)]
    encoded_data: Option<String>,
    /// The pillar key that holds it.
    contents_pillar: Option<String>,
    /// Only `base64`.
    #[param(name = "encoding_type")]
    _encoding: Option<Encoding>,
    /// The hash that the changes show.
    #[param(default = Algorithm::Md5)]
    checksum: Algorithm,
}

impl State for Decode {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let encoded = match (&self.encoded_data, &self.contents_pillar) {
            (Some(encoded), None) => encoded.clone(),
            (None, Some(key)) => match Value::from(cx.pillar()?).traverse(key, ":") {
                Some(encoded) => encoded.to_string(),
                None => fail!("Pillar data not found: {key}"),
            },
            _ => fail!("Specify either the 'encoded_data' or 'contents_pillar' argument."),
        };
        let bytes = decode_block(&encoded.split_whitespace().collect::<String>())
            .map_err(|_| Error::new("The content is not base64"))?;
        let path = path::absolute(cx, &self.name)?;
        let old = cx.host.stat(&path)?.map(|_| self.checksum.of_file(&path)).transpose()?;
        let new = self.checksum.of_bytes(&bytes)?;
        if !cx.differs("checksum", old.as_ref(), Some(&new)) {
            return Ok(Check::holds("File is in the correct state."));
        }
        let mut work = Work::default();
        work.need_parent(cx, &path, None, |parent| format!("Directory {parent} is not present"))?;
        work.write(&path, bytes, Attributes::default());
        (work.changes, work.hide_diffs) = (dict! { "old" => old, "new" => new }, true);
        Ok(work.proposed("File is set to be updated.", "File was updated."))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
