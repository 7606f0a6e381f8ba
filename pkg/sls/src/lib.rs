//! SLS files to an ordered [`Plan`], and pillar files to data. Nothing here touches the host.
//!
//! A [`Tree`] picks files through its top file and renders them to [`High`] data, which is the states as declared.
//! That becomes one chunk for each call of a function, and the chunks are linked and put in order.

mod catalog;
mod error;
mod high;
mod limits;
mod low;
mod narrow;
mod pillar;
mod place;
mod stateconf;
mod top;
mod tree;

use zester_plan::{Plan, Step};
use zester_value::{Dict, Value};

pub use error::{Error, Errors, without_notes};
pub use high::High;
pub use narrow::keep_only;
pub use pillar::{Pillar, PillarRequest};
pub use top::Selection;
pub use tree::Tree;

impl Tree<'_> {
    /// The plan for these SLS files. A name may be a glob.
    pub fn compile(&self, names: &[String], saltenv: &str) -> Result<Plan, Errors> {
        self.load(&Selection::of(names, saltenv)).plan()
    }

    /// The plan for what the top files assign, or `None` if they assign nothing.
    pub fn highstate(&self, saltenv: Option<&str>) -> Result<Option<Plan>, Errors> {
        let selection = self.top(saltenv)?;
        if selection.is_empty() { Ok(None) } else { self.load(&selection).plan().map(Some) }
    }
}

/// The plan for one call of `module.function`.
pub fn single(function: &str, name: Value, args: &Dict) -> Result<Plan, Errors> {
    if function.split('.').count() != 2 || function.split('.').any(str::is_empty) {
        return Err(Error::new(format!("Invalid function passed: '{function}' is not module.function")).into());
    }
    if let Some(key) = args.keys().find(|key| key.as_str().is_some_and(low::needs_compiler)) {
        return Err(Error::new(format!("'{key}' has no meaning for a single state: put it in an SLS file")).into());
    }
    let args = args.iter().filter(|(key, _)| *key != "order").collect();
    let name = if let Value::Int(number) = name { number.to_string().into() } else { name };
    Ok(Plan { steps: vec![Step::new(function, name, args)], warnings: Vec::new() })
}
