//! minijinja's statements, as ours.

use std::sync::Arc;

use minijinja::machinery::{Span, ast as parsed};

use super::Mistake;
use super::ast::{Binding, Block, Body, Loop, Macro, Name, Statement, StatementKind as Kind, Target};
use super::gaps::DISGUISE;
use super::rewrite::{Note, Rewritten};

pub type Lowered<T> = Result<T, Mistake>;

/// How often each name that Jinja defines only on demand has been read.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    pub loops: usize,
    pub varargs: usize,
    pub kwargs: usize,
    pub caller: usize,
}

pub struct Lowering<'a> {
    pub rewritten: &'a Rewritten,
    pub reads: Reads,
    /// The conditions around the current node.
    pub conditions: usize,
    blocks: Vec<Arc<Block>>,
}

pub fn lower(tree: &parsed::Stmt, rewritten: &Rewritten) -> Lowered<(Body, Vec<Arc<Block>>)> {
    let mut lowering = Lowering { rewritten, reads: Reads::default(), conditions: 0, blocks: Vec::new() };
    let body = lowering.body(std::slice::from_ref(tree))?;
    Ok((body, lowering.blocks))
}

pub fn name(identifier: &str) -> Name {
    identifier.strip_suffix(DISGUISE).unwrap_or(identifier).into()
}

impl Lowering<'_> {
    pub fn line(&self, span: Span) -> u32 {
        self.rewritten.line_at(span.start_offset)
    }

    fn note(&self, span: Span) -> Note {
        self.rewritten.note_at(span.start_offset)
    }

    fn body(&mut self, statements: &[parsed::Stmt]) -> Lowered<Body> {
        let mut body = Vec::with_capacity(statements.len());
        statements.iter().try_for_each(|statement| self.statement(statement, &mut body))?;
        Ok(body)
    }

    fn statement(&mut self, statement: &parsed::Stmt, body: &mut Body) -> Lowered<()> {
        use parsed::Stmt;
        let (span, kind) = match statement {
            Stmt::Template(template) => {
                return template.children.iter().try_for_each(|child| self.statement(child, body));
            }
            Stmt::EmitRaw(text) => {
                let texts = text.raw.split(';').filter_map(|index| self.rewritten.string(index));
                body.extend(texts.map(|(text, line)| Statement { line: *line, kind: Kind::Text(text.clone()) }));
                return Ok(());
            }
            Stmt::EmitExpr(print) => (print.span(), Kind::Print(self.expression(&print.expr)?)),
            Stmt::IfCond(test) => (test.span(), self.branches(test)?),
            Stmt::ForLoop(each) => (each.span(), Kind::For(Arc::new(self.for_loop(each)?))),
            Stmt::Break(stop) => (stop.span(), Kind::Break),
            Stmt::Continue(next) => (next.span(), Kind::Continue),
            Stmt::Set(set) if self.note(set.span()).discards => (set.span(), Kind::Do(self.expression(&set.expr)?)),
            Stmt::Set(set) => (set.span(), Kind::Set(self.target(&set.target)?, self.expression(&set.expr)?)),
            Stmt::SetBlock(set) => (set.span(), self.set_block(set)?),
            Stmt::WithBlock(with) => (with.span(), self.with_block(with)?),
            Stmt::FilterBlock(block) => {
                let filters = self.filter_chain(Some(&block.filter))?;
                (block.span(), Kind::FilterBlock { filters, body: self.body(&block.body)? })
            }
            Stmt::AutoEscape(block) => {
                (block.span(), Kind::AutoEscape(self.expression(&block.enabled)?, self.body(&block.body)?))
            }
            Stmt::Macro(definition) => (definition.span(), Kind::Macro(self.definition(definition)?)),
            Stmt::CallBlock(block) => {
                let (callee, arguments) = (self.expression(&block.call.expr)?, self.arguments(&block.call.args)?);
                (block.span(), Kind::CallBlock { callee, arguments, caller: self.definition(&block.macro_decl)? })
            }
            Stmt::Include(include) => {
                let with_context = self.note(include.span()).with_context.unwrap_or(true);
                let names = self.expression(&include.name)?;
                (include.span(), Kind::Include { names, ignore_missing: include.ignore_missing, with_context })
            }
            Stmt::Import(import) => (import.span(), self.import(import)?),
            Stmt::FromImport(import) => (import.span(), self.import_names(import)?),
            Stmt::Extends(extends) => (extends.span(), Kind::Extends(self.expression(&extends.name)?)),
            Stmt::Block(block) => (block.span(), self.block(block)?),
            Stmt::Do(call) => return Err(Mistake::new(self.line(call.span()), "unexpected 'do'")),
        };
        body.push(Statement { line: self.line(span), kind });
        Ok(())
    }

    fn branches(&mut self, mut test: &parsed::IfCond) -> Lowered<Kind> {
        self.conditions += 1;
        let mut branches = Vec::new();
        loop {
            branches.push((self.expression(&test.expr)?, self.body(&test.true_body)?));
            let [parsed::Stmt::IfCond(next)] = &test.false_body[..] else { break };
            test = next;
        }
        let otherwise = self.body(&test.false_body)?;
        self.conditions -= 1;
        Ok(Kind::If { branches, otherwise })
    }

    fn for_loop(&mut self, each: &parsed::ForLoop) -> Lowered<Loop> {
        let (target, items) = (self.target(&each.target)?, self.expression(&each.iter)?);
        let condition = self.optional(each.filter_expr.as_ref())?;
        let before = self.reads.loops;
        let body = self.body(&each.body)?;
        let uses_loop = each.recursive || self.reads.loops > before;
        let otherwise = self.body(&each.else_body)?;
        Ok(Loop { target, items, condition, recursive: each.recursive, uses_loop, body, otherwise })
    }

    fn set_block(&mut self, set: &parsed::Spanned<parsed::SetBlock>) -> Lowered<Kind> {
        let (target, body) = (self.target(&set.target)?, self.body(&set.body)?);
        Ok(match self.note(set.span()).format {
            Some(format) => Kind::Load { target, format, body },
            None => Kind::SetBlock { target, filters: self.filter_chain(set.filter.as_ref())?, body },
        })
    }

    fn with_block(&mut self, with: &parsed::WithBlock) -> Lowered<Kind> {
        let assignments =
            with.assignments.iter().map(|(target, value)| Ok((self.target(target)?, self.expression(value)?)));
        Ok(Kind::With { assignments: assignments.collect::<Lowered<_>>()?, body: self.body(&with.body)? })
    }

    fn definition(&mut self, definition: &parsed::Macro) -> Lowered<Arc<Macro>> {
        let required = definition.args.len().saturating_sub(definition.defaults.len());
        let mut parameters = Vec::new();
        for (index, parameter) in definition.args.iter().enumerate() {
            let default = index.checked_sub(required).and_then(|index| definition.defaults.get(index));
            parameters.push((self.plain_name(parameter)?, self.optional(default)?));
        }
        let before = self.reads;
        let body = self.body(&definition.body)?;
        let is_free = |special: &str| parameters.iter().all(|(name, _)| *name.text != *special);
        Ok(Arc::new(Macro {
            name: name(definition.name),
            uses_varargs: self.reads.varargs > before.varargs && is_free("varargs"),
            uses_kwargs: self.reads.kwargs > before.kwargs && is_free("kwargs"),
            uses_caller: self.reads.caller > before.caller && is_free("caller"),
            parameters,
            body,
        }))
    }

    fn import(&mut self, import: &parsed::Spanned<parsed::Import>) -> Lowered<Kind> {
        let (note, target) = (self.note(import.span()), self.plain_name(&import.name)?);
        let binding = match note.format {
            Some(format) => Binding::Data(target, format),
            None => Binding::Module(target),
        };
        Ok(Kind::Import {
            name: self.expression(&import.expr)?,
            with_context: note.with_context == Some(true),
            binding,
        })
    }

    fn import_names(&mut self, import: &parsed::Spanned<parsed::FromImport>) -> Lowered<Kind> {
        let names = import.names.iter().map(|(exported, alias)| {
            Ok((self.plain_name(exported)?, self.plain_name(alias.as_ref().unwrap_or(exported))?))
        });
        let binding = Binding::Names(names.collect::<Lowered<_>>()?);
        let with_context = self.note(import.span()).with_context == Some(true);
        Ok(Kind::Import { name: self.expression(&import.expr)?, with_context, binding })
    }

    fn block(&mut self, block: &parsed::Spanned<parsed::Block>) -> Lowered<Kind> {
        let Note { scoped, required, .. } = self.note(block.span());
        // Whatever replaces a scoped block may read the loop around it.
        self.reads.loops += usize::from(scoped);
        let block = Arc::new(Block { name: name(block.name), scoped, required, body: self.body(&block.body)? });
        self.blocks.push(block.clone());
        Ok(Kind::Block(block))
    }

    fn target(&self, target: &parsed::Expr) -> Lowered<Target> {
        Ok(match target {
            parsed::Expr::List(list) => {
                Target::Tuple(list.items.iter().map(|item| self.target(item)).collect::<Lowered<_>>()?)
            }
            parsed::Expr::GetAttr(attribute) => {
                Target::Attribute(self.plain_name(&attribute.expr)?, name(attribute.name))
            }
            _ => Target::Name(self.plain_name(target)?),
        })
    }

    fn plain_name(&self, expression: &parsed::Expr) -> Lowered<Name> {
        match expression {
            parsed::Expr::Var(variable) => Ok(name(variable.id)),
            _ => Err(Mistake::new(self.line(expression.span()), "only a plain name can be assigned to here")),
        }
    }
}
