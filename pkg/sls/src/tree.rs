use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;

use zester_fileserver::FileSource;
use zester_render::{Environment, Renderer, Source, sls_variables};
use zester_value::{Dict, Value, dict, text};

use crate::Error;
use crate::place::{File, Place};
use crate::stateconf::{self, Stateconf};

/// What an SLS name may stand for, in order of preference.
pub(crate) const ENDINGS: [&str; 4] = [".sls", "/init.sls", ".zy", "/init.zy"];

/// The state tree or the pillar tree, as one minion sees it.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub files: &'a dyn FileSource,
    pub renderer: &'a Renderer,
    /// What templates reach. It has to read from the same `files`.
    pub environment: &'a dyn Environment,
    pub id: &'a str,
    pub grains: &'a Dict,
    /// For a pillar tree this is empty on a master, and what was compiled before on a masterless minion.
    pub pillar: &'a Dict,
    /// The settings. Those of the compiler, such as `renderer`, `state_top` and `nodegroups`, are read from here.
    pub opts: &'a Dict,
}

impl Tree<'_> {
    pub(crate) fn setting(&self, name: &str) -> Option<String> {
        self.opts.get(name).filter(Value::is_true).map(|value| value.to_string())
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> bool {
        self.opts.get(name).map_or(default, |value| value.is_true())
    }

    pub(crate) fn list_setting(&self, name: &str) -> Vec<String> {
        self.opts.get(name).and_then(|list| list.to_vec()).unwrap_or_default().iter().map(Value::to_string).collect()
    }

    /// `base` first, then the others as they are configured.
    pub(crate) fn environments(&self) -> Result<Vec<String>, Error> {
        let others = self.files.environments()?.into_iter().filter(|name| name != "base" && name != "__env__");
        Ok(std::iter::once("base".to_owned()).chain(others).collect())
    }

    pub(crate) fn has_environment(&self, saltenv: &str) -> Result<bool, Error> {
        Ok(saltenv == "base" || self.files.environments()?.iter().any(|name| name == saltenv || name == "__env__"))
    }

    /// The name of every SLS file in an environment, sorted.
    pub fn available(&self, saltenv: &str) -> Result<BTreeSet<String>, Error> {
        let name = |path: &String| Some(ENDINGS.iter().rev().find_map(|end| path.strip_suffix(end))?.replace('/', "."));
        Ok(self.files.listing(saltenv)?.files.iter().filter_map(name).collect())
    }

    /// What every template sees. Templates may change `pillar`, so they get a copy.
    pub(crate) fn variables(&self) -> Dict {
        let pillar = Value::from(self.pillar.clone()).deep_copy();
        dict! {
            "grains" => self.grains.clone(),
            "facts" => self.grains.clone(),
            "pillar" => &pillar,
            "settings" => pillar,
            "opts" => self.opts.clone(),
            "proxy" => Dict::new(),
            stateconf::OVERRIDES => Dict::new(),
        }
    }

    /// Renders the first of these files that exists.
    pub(crate) fn open_first(
        &self,
        paths: impl IntoIterator<Item = String>,
        sls: &str,
        saltenv: &str,
        variables: &Dict,
        included_at: Option<&Place>,
    ) -> Result<Option<Place>, Error> {
        for path in paths {
            let name = if sls.is_empty() { &path } else { sls };
            let failed = |error| Error::new(heading(saltenv, name, &error)).included_at(included_at);
            if let Some(bytes) = self.files.read(&path, saltenv).map_err(failed)? {
                return self.open(&path, &bytes, sls, saltenv, variables, included_at).map(Some);
            }
        }
        Ok(None)
    }

    pub(crate) fn open(
        &self,
        path: &str,
        bytes: &[u8],
        sls: &str,
        saltenv: &str,
        variables: &Dict,
        included_at: Option<&Place>,
    ) -> Result<Place, Error> {
        let heading = |cause: &dyn Display| heading(saltenv, if sls.is_empty() { path } else { sls }, cause);
        let failed = |cause: &dyn Display| Error::new(heading(cause)).included_at(included_at);
        let text = text::decode(bytes).map_err(|error| {
            let at = |cause: &dyn Display| format!("{path}:{}: {cause}", error.line());
            failed(&at(&error)).or_discreetly(heading(&at(&error.discreet())))
        })?;
        let text = &*with_plain_newlines(text);
        let all = sls_variables(sls, path);
        all.insert("saltenv", saltenv);
        all.extend(variables.iter());
        let pipe = self.setting("renderer").unwrap_or_else(|| "jinja|yaml".to_owned());
        let render =
            |text: &str| self.renderer.document(Source { name: path, saltenv, text }, &pipe, &all, self.environment);
        let stateconf = Stateconf::parse(sls, text).map_err(|cause| failed(&format!("{path}:1: {cause}")))?;
        let document = match &stateconf {
            Some(stateconf) => stateconf.render(&all, render),
            None => render(text),
        };
        let document = document.map_err(|error| failed(&error).or_discreetly(heading(&error.discreet())))?;
        let (sls, saltenv, path) = (Arc::from(sls), Arc::from(saltenv), Arc::from(path));
        let file =
            File { sls, saltenv, path, document, is_stateconf: stateconf.is_some(), included_at: included_at.cloned() };
        Ok(Place::root(Rc::new(file)))
    }
}

fn heading(saltenv: &str, name: &str, cause: &dyn Display) -> String {
    format!("Rendering SLS '{saltenv}:{name}' failed: {cause}")
}

fn with_plain_newlines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

/// What a file rendered to. An empty file is an empty mapping.
pub(crate) fn content(root: &Place) -> Result<Dict, Error> {
    match &root.file.document.value {
        Value::Dict(dict) => Ok(dict.clone()),
        value if !value.is_true() => Ok(Dict::new()),
        value => {
            let name = if root.sls().is_empty() { &root.file.path } else { &root.file.sls };
            let error = Error::new(format!("SLS {name} does not render to a dictionary"));
            Err(error.at(root).note(format!("it is {}", value.kind())))
        }
    }
}
