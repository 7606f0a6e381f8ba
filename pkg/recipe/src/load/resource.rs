//! One declaration, checked and expanded.

use std::collections::HashMap;

use zester_state::FromArg;
use zester_value::{Dict, Value, text};

use super::files::{Files, beside};
use crate::document::Node;
use crate::expression::{Expression, Interpolated, Reference, Text};
use crate::model::{Mention, Resource, Var};
use crate::schema::{Binding, Field, Type, secret_path};
use crate::{Invalid, Result, invalid};

type Vars = HashMap<String, Var>;

/// The resources that a declaration makes. An empty loop makes none, and gives one that is only to be checked.
pub fn instances(node: &Node, vars: &Vars, files: &Files) -> Result<(Vec<Resource>, Option<Resource>)> {
    let id = node.required("id")?.text("'id'")?;
    let read = |id: String, item| {
        let reader = Reader { node, vars, files, is_dry: node.get("loop").is_some() && Option::is_none(&item) };
        let explain =
            |invalid: Invalid| invalid.concealed_if(looks_sensitive(node, vars)).about(format!("resource '{id}'"));
        reader.resource(id.clone(), item).map_err(explain)
    };
    let Some(items) = node.get("loop") else { return Ok((vec![read(id.to_owned(), None)?], None)) };
    let items = items.items("'loop'").map_err(|invalid| invalid.about(format!("resource '{id}'")))?;
    let instances =
        items.iter().enumerate().map(|(index, item)| read(format!("{id}[{index}]"), Some((index, item.value()))));
    Ok((instances.collect::<Result<_>>()?, items.is_empty().then(|| read(id.to_owned(), None)).transpose()?))
}

/// Judged from the text alone, for a declaration that does not parse.
fn looks_sensitive(node: &Node, vars: &Vars) -> bool {
    let has_secret = |with: &Node| with.get("password_hash").or_else(|| with.get("content")?.get("secret")).is_some();
    let mut hidden = vars.iter().filter(|(_, var)| var.is_sensitive).map(|(name, _)| format!("vars.{name}"));
    node.may_be_sensitive()
        || node.get("with").is_some_and(has_secret)
        || hidden.any(|reference| node.has_text(&|text| text.contains(&reference)))
}

/// The cause may quote a word of the field.
fn malformed(node: &Node, key: &str, cause: &str) -> Invalid {
    node.invalid(format!("'{key}': {cause}")).or_discreetly(format!("'{key}' has an expression that is not valid"))
}

struct Reader<'a> {
    node: &'a Node,
    vars: &'a Vars,
    files: &'a Files<'a>,
    /// The loop is empty, so the declaration is checked with its item unknown.
    is_dry: bool,
}

fn mentions(node: &Node, key: &str) -> Result<Vec<Mention>> {
    node.list(key)?
        .iter()
        .map(|id| Ok((id.text(&format!("an entry of '{key}'"))?.to_owned(), id.origin.clone())))
        .collect()
}

fn condition(node: Option<&Node>, key: &str) -> Result<Option<Expression>> {
    let parse = |node: &Node| {
        let text = node.text(&format!("'{key}', even if it is only true or false,"))?;
        Expression::parse(text).map_err(|cause| malformed(node, key, &cause))
    };
    node.map(parse).transpose()
}

impl Reader<'_> {
    fn resource(&self, id: String, item: Option<(usize, Value)>) -> Result<Resource> {
        let node = self.node;
        node.keep_to("a resource", &["id", "type", "with", "when", "loop", "depends_on", "notify", "sensitive"])?;
        let (kind, with) = (node.required("type")?, node.required("with")?);
        let known = Type::from_arg(&kind.value()).filter(|known| kind.value() == known.to_string().as_str());
        let kind = known.ok_or_else(|| kind.invalid(format!("'type' must be {}", Type::expected())))?;
        let fields = kind.fields();
        with.keep_to(&format!("a {kind}"), &fields.iter().map(|field| field.name).collect::<Vec<_>>())?;
        let mut resource = Resource {
            id,
            kind,
            origin: node.origin.clone(),
            item,
            name: String::new(),
            with: Vec::new(),
            when: condition(node.get("when").filter(|when| when.value().as_bool().is_none()), "when")?
                .or_else(|| Some(Expression::Literal(node.get("when")?.value()))),
            changed_when: condition(with.get("changed_when"), "changed_when")?,
            register: with.get("register").map(|name| name.text("'register'").map(str::to_owned)).transpose()?,
            template_vars: with.get("vars").and_then(|vars| vars.value().as_dict().cloned()).unwrap_or_default(),
            depends_on: mentions(node, "depends_on")?,
            dependencies: Vec::new(),
            notify: mentions(node, "notify")?,
            is_sensitive: node.flag("sensitive")?,
        };
        let constants = Dict::new();
        for field in &fields {
            if let Some(given) = if field.is_required { Some(with.required(field.name)?) } else { with.get(field.name) }
            {
                let (value, constant) = self.field(&resource, field, given)?;
                constants.extend(constant.map(|constant| (field.name.into(), constant)));
                resource.with.push((field.name, value));
            }
        }
        resource.name = fields.first().and_then(|first| constants.get(first.name)).unwrap_or_default().to_string();
        self.check_combinations(&resource, with, &constants)?;
        self.attach_files(&mut resource, with, &constants)?;
        self.check_references(&resource)?;
        resource.is_sensitive |= resource.references().into_iter().any(|reference| self.is_sensitive(reference));
        Ok(resource)
    }

    fn is_sensitive(&self, reference: &Reference) -> bool {
        matches!(reference, Reference::Var(name) if self.vars.get(name).is_some_and(|var| var.is_sensitive))
    }

    /// The field, and its value if that is known already.
    fn field(&self, resource: &Resource, field: &Field, given: &Node) -> Result<(Interpolated, Option<Value>)> {
        let (name, raw) = (field.name, given.value());
        let is_literal = field.binding == Binding::Literal || (name == "content" && raw.as_dict().is_some());
        let value = if is_literal { Ok(Interpolated::Fixed(raw)) } else { Interpolated::parse(&raw) };
        let value = value.map_err(|cause| malformed(given, name, &cause))?;
        let references = value.references();
        if field.binding == Binding::Static
            && references.iter().any(|it| !matches!(it, Reference::Var(_) | Reference::Item))
        {
            return Err(
                given.invalid(format!("'{name}' is static: it may use vars and item, but no facts or registers"))
            );
        }
        if name == "path" && references.iter().any(|reference| self.is_sensitive(reference)) {
            return Err(given.invalid("a managed path may not come from a sensitive variable"));
        }
        let scope = |reference: &Reference| {
            if self.is_dry && *reference == Reference::Item {
                Ok(None)
            } else {
                resource.constant(self.vars, reference)
            }
        };
        let constant = match value.evaluate(&scope) {
            // A resource that its condition skips is never evaluated.
            Err(_) if resource.when.is_some() && field.binding == Binding::Dynamic => None,
            constant => constant.map_err(|cause| malformed(given, name, &cause))?,
        };
        constant.iter().try_for_each(|constant| field.check(constant)).map_err(|cause| given.invalid(cause))?;
        Ok((value, constant))
    }

    fn check_combinations(&self, resource: &Resource, with: &Node, constants: &Dict) -> Result<()> {
        let has = |key| with.get(key).is_some();
        let is_absent = constants.get("state").is_some_and(|state| state == "absent");
        let repeats_group = constants
            .get("group")
            .zip(constants.get("groups").and_then(|it| it.to_vec()))
            .is_some_and(|(one, all)| all.contains(&one));
        let faults = [
            (has("content") && has("source"), "'content' and 'source' exclude each other"),
            (has("creates") && has("removes"), "'creates' and 'removes' exclude each other"),
            (has("register") && self.node.get("loop").is_some(), "'register' cannot be used in a loop"),
            (has("password_hash") && is_absent, "'password_hash' cannot go with 'state: absent'"),
            (repeats_group, "'groups' may not repeat the primary group"),
            (resource.kind == Type::Link && !has("target") && !is_absent, "'target' is required"),
            (
                resource.kind == Type::Service && !has("state") && !has("enabled"),
                "a service needs 'state' or 'enabled'",
            ),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, cause)| Err(with.invalid(cause)))
    }

    /// Checks secrets without opening them, and turns a `source` into what the state needs.
    fn attach_files(&self, resource: &mut Resource, with: &Node, constants: &Dict) -> Result<()> {
        let file = &*self.node.origin.file;
        for key in ["content", "password_hash"] {
            let Some((node, path)) = with.get(key).and_then(|node| Some((node, secret_path(&node.value())?))) else {
                continue;
            };
            self.files.check_secret(&path, &node.origin)?;
            resource.is_sensitive = true;
        }
        let (Some(node), Some(source)) = (with.get("source"), constants.get("source")) else { return Ok(()) };
        let path = beside(file, &source.to_string());
        resource.is_sensitive |= resource.references().into_iter().any(|reference| self.is_sensitive(reference));
        resource.with.retain(|(name, _)| *name != "source");
        resource.with.push(match resource.kind {
            Type::Template => ("content", Interpolated::Template(self.template(&path, node, resource.is_sensitive)?)),
            _ => ("source", Interpolated::Fixed(self.files.locate(&path, &node.origin)?.into())),
        });
        Ok(())
    }

    fn template(&self, path: &str, named_at: &Node, is_sensitive: bool) -> Result<Text> {
        let bytes = self.files.read(path, &named_at.origin)?;
        let shown = if is_sensitive { "its template" } else { path };
        let body =
            text::decode(&bytes).map_err(|error| named_at.invalid(format!("{shown}:{}: {error}", error.line())))?;
        Text::parse(body, true).map_err(|(offset, cause)| {
            let column = body[..offset].chars().rev().take_while(|c| *c != '\n').count() + 1;
            let cause = if is_sensitive { "it is not a valid template" } else { &cause };
            named_at.invalid(format!("{shown}:{}:{column}: {cause}", text::line_at(body.as_bytes(), offset)))
        })
    }

    fn check_references(&self, resource: &Resource) -> Result<()> {
        let count = |references: Vec<&Reference>| {
            references.into_iter().filter(|it| matches!(it, Reference::Result(_))).count()
        };
        if count(resource.references()) > resource.changed_when.as_ref().map_or(0, |it| count(it.references())) {
            return Err(invalid(&resource.origin, "'result' can be used only in 'changed_when'"));
        }
        let Some(body @ Interpolated::Template(_)) =
            resource.field("content").filter(|_| !self.is_dry && resource.when.is_none())
        else {
            return Ok(());
        };
        let rendered = body.evaluate(&|reference| resource.constant(self.vars, reference));
        rendered.map(drop).map_err(|cause| {
            invalid(&resource.origin, format!("its template: {cause}")).or_discreetly("its template cannot be rendered")
        })
    }
}
