//! The external pillars, merged with the pillar tree.

use std::cell::OnceCell;

use zester_python::Kind;
use zester_sls::Pillar;
use zester_state::prelude::*;
use zester_value::merge::{self, Merger};

use super::{Source, command, copy, decrypt, file_tree, git, nodegroups, stack};
use crate::PillarRequest;

/// One minion's request, on its way through the sources.
pub(super) struct Asked<'a> {
    pub cx: &'a Scope,
    pub request: &'a PillarRequest<'a>,
    /// The pillar so far.
    pub data: Dict,
    /// See [`Self::without_overrides`].
    trusted: OnceCell<Dict>,
}

fn flag(cx: &Context, name: &str) -> bool {
    cx.opts.get(name).is_some_and(|flag| flag.is_true())
}

fn fail_with(pillar: &mut Pillar, error: Error) {
    pillar.errors.push(zester_sls::Error::new(&error.message));
    pillar.safe_errors.push(error.message);
}

/// Runs `compile`, which gets the pillar so far, with the external pillars before or after it.
pub fn with_external_pillars(cx: &Scope, request: &PillarRequest, compile: impl FnOnce(&Dict) -> Pillar) -> Pillar {
    if !(flag(cx, "ext_pillar") || flag(cx, "decrypt_pillar")) {
        return compile(&Dict::new());
    }
    let asked = |data| Asked { cx, request, data, trusted: OnceCell::new() };
    let mut pillar;
    if flag(cx, "ext_pillar_first") {
        pillar = Pillar { data: copy(request.overrides), ..Pillar::default() };
        let asked = asked(pillar.data.clone());
        asked.consult_all(&mut pillar);
        asked.merge(&mut pillar, compile(&asked.data));
    } else {
        pillar = compile(&Dict::new());
        asked(pillar.data.clone()).consult_all(&mut pillar);
    }
    merge::update(&pillar.data, &copy(request.overrides), false);
    decrypt::listed_keys(&asked(pillar.data.clone())).into_iter().for_each(|error| fail_with(&mut pillar, error));
    pillar
}

impl Asked<'_> {
    /// For an environment's name in a path or a ref.
    pub fn environment(&self) -> &str {
        self.request.pillarenv.or(self.request.saltenv).unwrap_or("base")
    }

    /// The pillar that the minion has no say in.
    pub fn without_overrides(&self) -> Result<&Dict> {
        if self.request.overrides.is_empty() {
            return Ok(&self.data);
        }
        if let Some(trusted) = self.trusted.get() {
            return Ok(trusted);
        }
        let pillar = crate::pillar::compile(self.cx, &PillarRequest { overrides: &Dict::new(), ..*self.request })?;
        Ok(self.trusted.get_or_init(|| pillar.data))
    }

    pub fn merge(&self, pillar: &mut Pillar, more: Pillar) {
        let strategy = self.cx.opts.get("pillar_source_merging_strategy").and_then(|it| it.to_string().parse().ok());
        let merges_lists = flag(self.cx, "pillar_merge_lists");
        Merger::new(pillar.data.clone(), strategy.unwrap_or_default(), merges_lists).add(&more.data);
        pillar.errors.extend(more.errors);
        pillar.safe_errors.extend(more.safe_errors);
        pillar.warnings.extend(more.warnings);
    }

    fn consult_all(&self, pillar: &mut Pillar) {
        let listed = |name| {
            let value = self.cx.opts.get(name).filter(Value::is_true);
            value.map(|value| value.to_vec().unwrap_or_else(|| vec![value])).unwrap_or_default()
        };
        let (excluded, mut gits) = (listed("exclude_ext_pillar"), 0);
        for entry in listed("ext_pillar") {
            let Value::Dict(entry) = entry else {
                fail_with(pillar, Error::new("Each entry of ext_pillar must be a mapping of a name to its options"));
                continue;
            };
            for (name, options) in entry.iter().filter(|(name, _)| !excluded.contains(name)) {
                match self.consult(&Source { kind: Kind::Pillar, name: &name.to_string() }, options.deep_copy(), gits) {
                    Ok(more) => self.merge(pillar, more),
                    Err(error) => fail_with(pillar, error),
                }
                gits += usize::from(name == "git");
            }
        }
    }

    /// `gits` is how many `git` entries come before this one.
    fn consult(&self, source: &Source, options: Value, gits: usize) -> Result<Pillar> {
        let (args, kwargs) = match options {
            Value::Dict(named) => (Vec::new(), named),
            other => (other.to_vec().unwrap_or_else(|| vec![other]), Dict::new()),
        };
        let only_data = |data| Pillar { data, ..Pillar::default() };
        let data = match source.built_in_name(self.cx) {
            Some("git") => return git::pillar(self, gits).map_err(|cause| source.failed(cause)),
            Some("cmd_json") => self.options("cmd_json", args, &kwargs).and_then(|it| command::json(self, &it)),
            Some("cmd_yaml") => self.options("cmd_yaml", args, &kwargs).and_then(|it| command::yaml(self, &it)),
            Some("file_tree") => self.options("file_tree", args, &kwargs).and_then(|it| file_tree::pillar(self, &it)),
            Some("gpg") => decrypt::everything(self).map(|()| Dict::new()),
            Some("nodegroups") => self.options("nodegroups", args, &kwargs).and_then(|it| nodegroups::pillar(self, it)),
            Some("stack") => stack::pillar(self, &args, &kwargs),
            _ => {
                let args = [self.request.id.into(), copy(&self.data).into()].into_iter().chain(args).collect();
                return source.ask_python(self.cx, args, &kwargs).map(only_data);
            }
        };
        data.map(only_data).map_err(|cause| source.failed(cause))
    }

    fn options<T: Params>(&self, source: &'static str, args: Vec<Value>, kwargs: &Dict) -> Result<T> {
        let mut arguments = zester_state::Arguments::new(source, args, kwargs.iter());
        let options = T::parse(&mut arguments)?;
        arguments.finish(T::signature, self.cx).map(|()| options)
    }
}
