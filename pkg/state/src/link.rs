use zester_fileserver::FileSource;
use zester_value::{Dict, Value};

use crate::Result;

/// The master, as a job sees it. A run with `--local` has none.
pub trait MasterLink: FileSource {
    /// This minion's pillar, compiled now. Rendering errors are listed under `_errors`.
    fn pillar(&self, grains: &Dict, saltenv: Option<&str>, pillarenv: Option<&str>, overrides: &Dict) -> Result<Dict>;

    /// Has this minion's next request for its pillar, from any process, pass over the master's `pillar_cache`.
    fn distrust_cached_pillar(&self) -> Result<()>;

    /// The text of an age file, if the other end opens it for this host. Otherwise the host's own identity is tried.
    fn unseal(&self, _sealed: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// Any other request of Salt's protocol, such as `_mine_get`, `_minion_event` or `_master_opts`.
    fn request(&self, command: &str, fields: Dict) -> Result<Value>;
}
