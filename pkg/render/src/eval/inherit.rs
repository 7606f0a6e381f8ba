//! `extends`, `block` and `super()`.

use std::fmt;
use std::sync::Arc;

use zester_value::{Object, Value};

use super::Run;
use super::scope::ScopeId;
use crate::fault::{Result, fail};
use crate::syntax::ast::{Block, Expression, Name, Template};

/// A template and those that it extends.
#[derive(Default)]
pub struct Family {
    /// The child first.
    templates: Vec<Arc<Template>>,
    /// The scope of their top-level variables.
    top: ScopeId,
    /// The line of an `extends` whose parent has yet to run.
    extends_at: Option<u32>,
}

/// The `self` variable.
pub struct OwnBlocks;

/// `self.name` or `super`: one definition of a block.
pub struct BlockCall {
    pub name: Name,
    /// 0 for the definition that wins, 1 for the one that it replaces.
    pub level: usize,
    scope: ScopeId,
}

impl Object for OwnBlocks {
    fn type_name(&self) -> &'static str {
        "TemplateReference"
    }
}

impl fmt::Display for OwnBlocks {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<TemplateReference>")
    }
}

impl Object for BlockCall {
    fn type_name(&self) -> &'static str {
        "BlockReference"
    }
}

impl fmt::Display for BlockCall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<BlockReference '{}'>", self.name)
    }
}

impl Family {
    fn definition(&self, name: &Name, level: usize) -> Option<(Arc<Template>, Arc<Block>)> {
        let definitions = self
            .templates
            .iter()
            .filter_map(|template| Some((template, template.blocks.iter().find(|block| block.name == *name)?)));
        definitions.map(|(template, block)| (template.clone(), block.clone())).nth(level)
    }
}

impl Run<'_> {
    /// Runs a template from its top, in the current scope.
    pub(super) fn whole_template(&mut self, template: &Arc<Template>) -> Result<()> {
        let family = Family { templates: vec![template.clone()], top: self.scopes.current, extends_at: None };
        let outer = (std::mem::replace(&mut self.family, family), std::mem::take(&mut self.autoescape));
        let outcome = self.body_then_parent(template);
        (self.family, self.autoescape) = outer;
        outcome
    }

    fn body_then_parent(&mut self, template: &Template) -> Result<()> {
        let was_muted = self.out.muted;
        self.body(&template.body)?;
        self.out.muted = was_muted;
        let (Some(line), Some(parent)) = (self.family.extends_at.take(), self.family.templates.last().cloned()) else {
            return Ok(());
        };
        self.line = line;
        self.node(line, |this| this.visit_inline("extended", &parent, |this| this.body_then_parent(&parent)))
    }

    pub(super) fn extend(&mut self, name: &Expression) -> Result<()> {
        if self.family.extends_at.is_some() {
            fail!("extended multiple times");
        }
        let name = self.evaluate(name)?;
        let parent = self.required_template(&name, "extended")?;
        self.family.templates.push(parent);
        self.family.extends_at = Some(self.line);
        self.out.muted = true;
        Ok(())
    }

    pub(super) fn place_block(&mut self, block: &Block) -> Result<()> {
        if self.out.muted {
            return Ok(());
        }
        if block.required && self.family.definition(&block.name, 1).is_none() {
            let name = &block.name;
            fail!("required block '{name}' not found");
        }
        let scope = if block.scoped { self.scopes.current } else { self.family.top };
        self.run_block(&BlockCall { name: block.name.clone(), level: 0, scope })
    }

    fn run_block(&mut self, BlockCall { name, level, scope }: &BlockCall) -> Result<()> {
        let Some((template, block)) = self.family.definition(name, *level) else {
            fail!("there is no parent block called '{name}'");
        };
        self.visit_inline("called", &template, |this| {
            this.scoped(Some((*scope).min(this.scopes.current)), |this| {
                let parent = BlockCall { name: name.clone(), level: level + 1, scope: *scope };
                this.scopes.set(&"super".into(), Value::Object(Arc::new(parent)));
                this.body(&block.body).map(drop)
            })
        })
    }

    pub(super) fn call_block_again(&mut self, block: &BlockCall) -> Result<Value> {
        Ok(self.capture(|this| this.run_block(block))?.1)
    }

    pub(super) fn block_call(&self, name: &Name, level: usize) -> Option<Value> {
        self.family.definition(name, level)?;
        Some(Value::Object(Arc::new(BlockCall { name: name.clone(), level, scope: self.family.top })))
    }

    pub(super) fn own_blocks(&self) -> Value {
        Value::Object(Arc::new(OwnBlocks))
    }
}
