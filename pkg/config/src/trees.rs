//! The settings that a master and a masterless minion both have: where states and pillar are, and how to read them.

use zester_value::{Dict, dict};

use crate::reader::Reader;
use crate::{PythonSettings, Roots};

pub(crate) struct Trees {
    pub file_roots: Roots,
    pub pillar_roots: Roots,
    pub state_top: String,
    pub renderer: String,
    pub nodegroups: Dict,
    pub python: PythonSettings,
}

impl Trees {
    pub fn read(reader: &mut Reader) -> Self {
        Self {
            file_roots: reader.get("file_roots", dict! { "base" => vec!["/srv/salt", "/srv/spm/salt"] }),
            pillar_roots: reader.get("pillar_roots", dict! { "base" => vec!["/srv/pillar", "/srv/spm/pillar"] }),
            state_top: reader.get("state_top", "top.sls"),
            renderer: reader.get("renderer", "jinja|yaml"),
            nodegroups: reader.get("nodegroups", Dict::new()),
            python: PythonSettings::read(reader),
        }
    }
}
