//! Turns templates and SLS files into text and data: Jinja as Salt runs it, and renderer pipes.
//!
//! It knows nothing of states. Files and `salt[...]` reach it through an [`Environment`].

mod cache;
mod data;
mod document;
mod error;
mod eval;
mod fault;
mod foreign;
mod library;
mod limits;
mod options;
mod output;
mod paths;
mod pipe;
mod python;
mod renderer;
mod sealed;
mod syntax;
mod tera;
mod twister;
mod wording;

use std::sync::Arc;

use zester_value::{Dict, Value};

pub use document::Document;
pub use error::{Error, Link, Place};
pub use foreign::{Foreign, ForeignFault, members_of, set_of};
pub use limits::STACK_SIZE;
pub use options::{Options, Syntax};
pub use paths::sls_variables;
pub use pipe::{is_built_in as is_built_in_renderer, shebang};
pub use python::Held;
pub use renderer::Renderer;
pub use sealed::{Cipher, Undecrypted};
pub use twister::Twister;

/// What a template can reach.
pub trait Environment {
    /// A file below the roots, for `include` and `import`.
    fn read(&self, path: &str, saltenv: &str) -> Result<Option<Arc<[u8]>>, String>;

    /// Where this is false, `salt[name]` is undefined.
    fn has_function(&self, name: &str) -> bool;

    /// Calls an execution function, which may use the [`Renderer`] again.
    fn call(&self, name: &str, args: Vec<Value>, kwargs: Dict) -> Result<Value, String>;

    /// Has Python do something to the [`Held`] objects that [`call`](Self::call) gave.
    fn operate(&self, operation: &str, _args: Vec<Value>, _kwargs: Dict) -> Result<Value, String> {
        Err(format!("there is no Python here to do '{operation}'"))
    }

    /// Every function's name, for "did you mean".
    fn function_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// The plain text of an age file, or a reason that gives nothing away.
    fn decrypt(&self, _sealed: &[u8]) -> Result<Vec<u8>, String> {
        Err("there is no identity here".into())
    }

    /// The plain text of an armoured OpenPGP message. `None` if the settings let one that cannot be decrypted stay.
    fn decrypt_gpg(&self, _armoured: &str) -> Result<Option<Vec<u8>>, String> {
        Err("there is no keyring here".into())
    }

    /// Told of a value that was part of a decrypted text.
    fn note_secret(&self, _text: &str) {}

    /// Where this is false, the filters that look at files, accounts or the network fail.
    fn has_host(&self) -> bool {
        true
    }

    /// Why `salt[name]` is undefined, if there is more to say than that it is unknown.
    fn why_not(&self, _name: &str) -> Option<String> {
        None
    }

    /// Whether [`render`](Self::render) knows a renderer that is not built in.
    fn has_renderer(&self, _name: &str) -> bool {
        false
    }

    fn render(&self, stage: Foreign) -> Result<Value, ForeignFault> {
        let message = format!("the renderer '{}' is not supported", stage.renderer);
        Err(ForeignFault { kind: message.clone(), message, line: None })
    }
}

/// What templates know as `salt`, for giving it another name.
pub fn functions() -> Value {
    Value::Object(Arc::new(eval::salt::Salt))
}

/// What a template calls to reach [`Environment::call`] with this name.
pub fn function(name: &str) -> Value {
    Value::Object(Arc::new(eval::salt::SaltFunction(name.to_owned())))
}

#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// The path below the roots.
    pub name: &'a str,
    pub saltenv: &'a str,
    pub text: &'a str,
}
