use zester_host::Host;
use zester_host::files::{Attributes, Content};
use zester_state::prelude::*;

const STAMPS: &str = "archive_hashes";

/// The note, in the cache, of the hash of what was last unpacked from one source into one target.
pub struct Stamp {
    pub name: String,
    pub hash: String,
}

impl Stamp {
    /// `None` if there is no note yet.
    pub fn is_current(&self, host: &Host) -> Result<Option<bool>> {
        Ok(host.read_if_present(host.cache(STAMPS)?.path(&self.name)?)?.map(|noted| noted == self.hash.as_bytes()))
    }

    /// For what was found in place.
    pub fn adopt(&self, host: &Host) -> Result<()> {
        Ok(host.cache(STAMPS)?.store(&self.name, self.hash.as_bytes()).map(drop)?)
    }

    /// It is journalled, so that it goes again with what was unpacked.
    pub fn write(&self, host: Writer) -> Result<()> {
        let cache = host.cache(STAMPS)?;
        cache.create()?;
        Ok(host.write(cache.path(&self.name)?, Content::Bytes(self.hash.as_bytes()), Attributes::default())?)
    }
}
