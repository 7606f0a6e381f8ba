//! Writing to the log from a template.

use zester_state::Function;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    functions: &[
        Function { name: "log.critical", ..ERROR },
        Function { name: "log.exception", ..ERROR },
        DEBUG,
        ERROR,
        INFO,
        WARNING,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// Logs a message for debugging.
#[function("log.debug")]
fn debug(_: &Context, message: Value) -> Result<bool> {
    tracing::debug!("{message}");
    Ok(true)
}

/// Logs information.
#[function("log.info")]
fn info(_: &Context, message: Value) -> Result<bool> {
    tracing::info!("{message}");
    Ok(true)
}

/// Logs a warning.
#[function("log.warning")]
fn warning(_: &Context, message: Value) -> Result<bool> {
    tracing::warn!("{message}");
    Ok(true)
}

/// Logs an error.
#[function("log.error")]
fn error(_: &Context, message: Value) -> Result<bool> {
    tracing::error!("{message}");
    Ok(true)
}
