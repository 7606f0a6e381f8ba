//! A parsed template, owned and ready to run.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use zester_value::Value;

use crate::python::Builtin;

/// An identifier, with a hash so that a scope can be searched without comparing text.
#[derive(Clone, PartialEq)]
pub struct Name {
    hash: u64,
    pub text: Arc<str>,
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self { hash: foldhash::fast::FixedState::default().hash_one(text), text: text.into() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

pub struct Template {
    pub name: Arc<str>,
    /// The source, for quoting in errors.
    pub text: Arc<str>,
    pub body: Body,
    pub blocks: Vec<Arc<Block>>,
}

pub type Body = Vec<Statement>;

pub struct Statement {
    pub line: u32,
    pub kind: StatementKind,
}

pub enum StatementKind {
    Text(Arc<str>),
    Print(Expression),
    Do(Expression),
    If {
        branches: Vec<(Expression, Body)>,
        otherwise: Body,
    },
    For(Arc<Loop>),
    Break,
    Continue,
    Set(Target, Expression),
    SetBlock {
        target: Target,
        filters: Vec<Filter>,
        body: Body,
    },
    /// `load_yaml` and its kin.
    Load {
        target: Target,
        format: Format,
        body: Body,
    },
    With {
        assignments: Vec<(Target, Expression)>,
        body: Body,
    },
    FilterBlock {
        filters: Vec<Filter>,
        body: Body,
    },
    AutoEscape(Expression, Body),
    Macro(Arc<Macro>),
    CallBlock {
        callee: Expression,
        arguments: Vec<Argument>,
        caller: Arc<Macro>,
    },
    Include {
        names: Expression,
        ignore_missing: bool,
        with_context: bool,
    },
    Import {
        name: Expression,
        with_context: bool,
        binding: Binding,
    },
    Extends(Expression),
    Block(Arc<Block>),
}

#[derive(Clone, Copy)]
pub enum Format {
    Yaml,
    Json,
    Text,
}

/// What an import leaves in the scope.
pub enum Binding {
    Module(Name),
    /// `import_yaml` and its kin.
    Data(Name, Format),
    /// Exported names, each with the name it gets here.
    Names(Vec<(Name, Name)>),
}

pub enum Target {
    Name(Name),
    /// An attribute of a `namespace()`.
    Attribute(Name, Name),
    Tuple(Vec<Target>),
}

pub struct Loop {
    pub target: Target,
    pub items: Expression,
    pub condition: Option<Expression>,
    pub recursive: bool,
    pub uses_loop: bool,
    pub body: Body,
    pub otherwise: Body,
}

pub struct Macro {
    pub name: Name,
    pub parameters: Vec<(Name, Option<Expression>)>,
    pub uses_varargs: bool,
    pub uses_kwargs: bool,
    pub uses_caller: bool,
    pub body: Body,
}

pub struct Block {
    pub name: Name,
    pub scoped: bool,
    pub required: bool,
    pub body: Body,
}

pub struct Expression {
    pub line: u32,
    pub kind: ExpressionKind,
}

pub enum ExpressionKind {
    Constant(Value),
    Variable(Name),
    List(Vec<Expression>),
    Tuple(Vec<Expression>),
    Dict(Vec<(Expression, Expression)>),
    Not(Box<Expression>),
    Negate(Box<Expression>),
    And(Box<[Expression; 2]>),
    Or(Box<[Expression; 2]>),
    Concat(Vec<Expression>),
    Arithmetic(Operator, Box<[Expression; 2]>),
    Compare(Box<Expression>, Vec<(Comparison, Expression)>),
    If { condition: Box<Expression>, then: Box<Expression>, otherwise: Option<Box<Expression>> },
    Attribute(Box<Expression>, Name),
    Item(Box<[Expression; 2]>),
    Slice(Box<Expression>, Box<[Option<Expression>; 3]>),
    Call(Box<Expression>, Vec<Argument>),
    Filter(Box<Expression>, Box<Filter>),
}

/// A filter or a test, with its arguments.
pub struct Filter {
    pub role: Role,
    pub name: Name,
    /// `None` for an unknown name under a condition, which is an error only if it is reached.
    pub function: Option<Builtin>,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Copy)]
pub enum Role {
    Filter,
    Test,
}

pub enum Argument {
    Positional(Expression),
    Named(Name, Expression),
    Spread(Expression),
    SpreadNamed(Expression),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}
