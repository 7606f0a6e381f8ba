//! Where a program logs, and how much.

use std::path::{Path, PathBuf};

use crate::paths;
use crate::reader::Reader;

#[derive(Clone, Debug)]
pub struct LogSettings {
    /// For standard error.
    pub level: String,
    /// A path, or the URL of a syslog socket.
    pub file: Option<PathBuf>,
    pub file_level: String,
}

impl LogSettings {
    /// `file_setting` is the name of the setting that has the file.
    pub(crate) fn read(reader: &mut Reader, root: &Path, file_setting: &str) -> Self {
        let level: String = reader.get("log_level", "warning");
        let file = reader.given::<Option<PathBuf>>(file_setting).flatten();
        Self {
            file: file
                .map(|file| if file.to_string_lossy().contains("://") { file } else { paths::below(root, &file) }),
            file_level: reader.given("log_level_logfile").unwrap_or_else(|| level.clone()),
            level,
        }
    }

    /// For a command whose standard error stays free of the daemon's detail.
    pub fn with_only_warnings_shown(&self) -> Self {
        Self { level: "warning".into(), ..self.clone() }
    }
}
