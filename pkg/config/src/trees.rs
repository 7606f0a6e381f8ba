//! The settings that a master and a masterless minion both have: where states and pillar are, and how to read them.

use std::path::Path;
use std::sync::Arc;

use zester_value::{Dict, dict};

use crate::reader::Reader;
use crate::{PythonSettings, Role, Roots, SourceSettings};

pub(crate) struct Trees {
    pub file_roots: Roots,
    pub pillar_roots: Roots,
    pub sources: Arc<SourceSettings>,
    pub state_top: String,
    pub renderer: String,
    pub nodegroups: Dict,
    pub python: PythonSettings,
}

impl Trees {
    pub fn read(reader: &mut Reader, role: Role, cache_dir: &Path) -> Self {
        Self {
            file_roots: reader.get("file_roots", dict! { "base" => vec!["/srv/salt", "/srv/spm/salt"] }),
            pillar_roots: reader.get("pillar_roots", dict! { "base" => vec!["/srv/pillar", "/srv/spm/pillar"] }),
            sources: SourceSettings::read(reader, role, cache_dir).into(),
            state_top: reader.get("state_top", "top.sls"),
            renderer: reader.get("renderer", "jinja|yaml"),
            nodegroups: reader.get("nodegroups", Dict::new()),
            python: PythonSettings::read(reader),
        }
    }
}
