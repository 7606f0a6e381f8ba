//! The PostgreSQL that several masters share.

use std::path::PathBuf;
use std::time::Duration;

use zester_value::secret::MASK;

use crate::reader::Reader;

const TIMEOUTS: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(25);

/// There is no `Debug`: the URL can hold a password.
#[derive(Clone)]
pub struct DatabaseSettings {
    pub url: String,
    pub password_file: Option<PathBuf>,
    /// How long the database, or another master, may be silent before it counts as gone.
    pub timeout: Duration,
}

impl DatabaseSettings {
    /// It leaves the URL out of the raw settings, which templates and the master's children get.
    pub(crate) fn read(reader: &mut Reader) -> Option<Self> {
        // A mapping under this name is the site's own, for `config.get`.
        reader.raw().get("database").filter(|value| value.as_dict().is_none())?;
        let url = reader.get::<Option<String>>("database", ())?;
        reader.raw().insert("database", MASK);
        let timeout = reader.get("database_timeout", 10);
        if !TIMEOUTS.contains(&timeout) {
            let (least, most) = (TIMEOUTS.start().as_secs(), TIMEOUTS.end().as_secs());
            reader.refuse("database_timeout", format!("must be from {least} to {most} seconds"));
        }
        let password_file = reader.given::<PathBuf>("database_password_file").map(|path| reader.files.dir.join(path));
        Some(Self { url, password_file, timeout })
    }
}
