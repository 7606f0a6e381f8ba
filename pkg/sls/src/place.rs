use std::rc::Rc;
use std::sync::Arc;

use zester_plan::Origin;
use zester_render::Document;
use zester_value::Value;

use crate::Error;
use crate::limits::MAX_INCLUDE_DEPTH;

/// A rendered SLS file.
pub(crate) struct File {
    pub sls: Arc<str>,
    pub saltenv: Arc<str>,
    pub path: Arc<str>,
    pub document: Document,
    pub is_stateconf: bool,
    /// The include that first asked for it.
    pub included_at: Option<Place>,
}

impl File {
    /// The files that led to this one, nearest first.
    pub fn includers(&self) -> impl Iterator<Item = &File> {
        std::iter::successors(Some(self), |file| file.included_at.as_ref().map(|place| &*place.file)).skip(1)
    }

    /// The full name of `.sibling` or `..cousin`. `None` if it climbs out of the tree.
    pub fn resolve(&self, name: &str) -> Option<String> {
        let rest = name.trim_start_matches('.');
        let levels = name.len() - rest.len();
        if levels == 0 {
            return Some(name.to_owned());
        }
        let mut parts: Vec<_> = self.path.split('/').collect();
        parts.truncate(parts.len().checked_sub(levels)?);
        let folder = parts.join(".");
        // The name of a file that was asked for as `roles/web` keeps its slash in the names of those that it includes.
        let folder = self.sls.get(..folder.len()).filter(|spelt| spelt.replace('/', ".") == folder).unwrap_or(&folder);
        Some([folder, rest].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("."))
    }
}

/// A node in a file, as the keys and indexes that lead to it. Its line is looked up only when it is needed.
#[derive(Clone)]
pub(crate) struct Place {
    pub file: Rc<File>,
    path: Rc<[Value]>,
}

impl Place {
    pub fn root(file: Rc<File>) -> Self {
        Self { file, path: Rc::new([]) }
    }

    pub fn child(&self, step: impl Into<Value>) -> Self {
        Self { file: self.file.clone(), path: self.path.iter().cloned().chain([step.into()]).collect() }
    }

    pub fn origin(&self) -> Origin {
        // The stateconf renderer has made `sls::id` of `.id`.
        let local = self.path.first().and_then(|id| id.as_str()?.strip_prefix(self.sls())?.strip_prefix("::"));
        let written = local.filter(|_| self.file.is_stateconf).map(|id| Value::from(format!(".{id}")));
        let path: Vec<_> = written.iter().chain(self.path.iter().skip(written.iter().len())).collect();
        Origin { file: self.file.path.clone(), line: self.file.document.line_of(&path) }
    }

    /// For a file's list of includes.
    pub fn check_include_depth(&self) -> Result<(), Error> {
        if self.file.includers().count() > MAX_INCLUDE_DEPTH {
            return Err(Error::new(format!("Includes nest more than {MAX_INCLUDE_DEPTH} files deep")).at(self));
        }
        Ok(())
    }

    pub fn sls(&self) -> &str {
        &self.file.sls
    }
}
