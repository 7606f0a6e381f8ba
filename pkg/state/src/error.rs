use std::fmt;

use zester_host::Error as HostError;
use zester_value::Dict;

/// Why a state or an execution function failed.
#[derive(Debug)]
pub struct Error {
    pub message: String,
    /// What was changed before the failure.
    pub changes: Option<Dict>,
    /// A tool failed, so the host may have changed in ways that nobody observed.
    pub possibly_changed: bool,
    /// The message holds no argument, name or tool output, so even a sensitive state may show it.
    pub is_public: bool,
    /// The change seemed to succeed, and a second look shows that it did not.
    pub failed_verification: bool,
    /// Nothing went wrong: a preview kept a function from changing the host.
    pub is_withheld: bool,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(message: impl fmt::Display) -> Self {
        Self::saying(&message)
    }

    /// Not generic, since there are thousands of callers.
    fn saying(message: &dyn fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            changes: None,
            possibly_changed: false,
            is_public: false,
            failed_verification: false,
            is_withheld: false,
        }
    }

    pub fn public(message: impl fmt::Display) -> Self {
        Self { is_public: true, ..Self::new(message) }
    }

    pub fn with_changes(self, changes: Dict) -> Self {
        Self { changes: Some(changes), ..self }
    }

    pub fn at_verification(self) -> Self {
        Self { failed_verification: true, possibly_changed: true, ..self }
    }

    /// Puts `what` and a colon before the message.
    pub fn context(self, what: impl fmt::Display) -> Self {
        Self { message: format!("{what}: {}", self.message), is_public: false, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

/// Lets `?` take any error. That is why `Error` is not itself a `std::error::Error`.
impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        Self::caused_by(&error)
    }
}

impl Error {
    fn caused_by(error: &(dyn std::error::Error + 'static)) -> Self {
        let from_host = error.downcast_ref();
        let possibly_changed = matches!(from_host, Some(HostError::Tool { .. }));
        // These speak of the journal alone.
        let is_public =
            matches!(from_host, Some(HostError::Unrecorded(_) | HostError::Busy(_) | HostError::Deadlock(_)));
        Self { possibly_changed, is_public, ..Self::new(error) }
    }
}

/// Returns an [`Error`] with a formatted message.
#[macro_export]
macro_rules! fail {
    ($($message:tt)+) => { return Err($crate::Error::new(format_args!($($message)+))) };
}
