//! Shows that a `check` cannot write. This state builds:
//!
//! ```
#![doc = state_whose_check_does!("cx.host.stat(&self.name)?;")]
//! ```
//!
//! With its one line of `check` changed, it does not. The host that `check` sees has no method that changes anything:
//!
//! ```compile_fail,E0599
#![doc = state_whose_check_does!("cx.host.remove(&self.name)?;")]
//! ```
//!
//! It gives no `Writer`:
//!
//! ```compile_fail,E0624
#![doc = state_whose_check_does!("cx.host.writer().remove(&self.name)?;")]
//! ```
//!
//! Nor does the context:
//!
//! ```compile_fail,E0599
#![doc = state_whose_check_does!("cx.writer()?.remove(&self.name)?;")]
//! ```
//!
//! The context calls no execution function that may write:
//!
//! ```compile_fail,E0599
#![doc = state_whose_check_does!(r#"cx.call("file.remove", Vec::new(), &Dict::new())?;"#)]
//! ```
//!
//! A command runs once it is declared to be a query:
//!
//! ```
#![doc = state_whose_check_does!(r#"cx.host.ask(&zester_host::process::Command::new("id").only_reading())?;"#)]
//! ```
//!
//! And not before:
//!
//! ```compile_fail,E0308
#![doc = state_whose_check_does!(r#"cx.host.ask(&zester_host::process::Command::new("id"))?;"#)]
//! ```

macro_rules! state_whose_check_does {
    ($line:literal) => {
        concat!(
            "use zester_state::prelude::*;
            /// Removes a path.
            #[derive(Params)]
            struct Gone {
                /// The path.
                name: std::path::PathBuf,
            }
            impl State for Gone {
                type Change = ();
                fn check(&self, cx: &Context) -> Result<Check<()>> {",
            $line,
            "       Ok(Check::differs((), \"it would go\", Dict::new()))
                }
                fn apply(&self, (): (), _: &Context, host: Writer) -> Result<Report> {
                    host.remove(&self.name)?;
                    Ok(Report::unchanged(\"it is gone\"))
                }
            }"
        )
    };
}
use state_whose_check_does;

/// Clippy holds the rest of the boundary. `make lint` fails if one of these is no longer caught.
#[cfg(test)]
#[expect(dead_code, reason = "it is for Clippy to read")]
fn what_clippy_refuses() {
    #[expect(clippy::disallowed_methods)]
    let _ = std::fs::write("", "");
    #[expect(clippy::disallowed_methods)]
    let _ = std::fs::OpenOptions::new();
    #[expect(clippy::disallowed_methods)]
    let _ = std::process::Command::new("");
    #[expect(clippy::disallowed_methods)]
    let _ = zester_host::Session::new(None, Default::default(), Default::default());
}
