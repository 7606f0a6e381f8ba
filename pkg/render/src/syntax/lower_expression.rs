//! minijinja's expressions, as ours.

use minijinja::machinery::{Span, ast as parsed};
use zester_value::Value;

use super::Mistake;
use super::ast::{Argument, Comparison, Expression, ExpressionKind as Kind, Filter, Operator, Role};
use super::gaps::CALL;
use super::lower::{Lowered, Lowering, name};
use crate::library;

impl Lowering<'_> {
    pub fn expression(&mut self, expression: &parsed::Expr) -> Lowered<Expression> {
        use parsed::Expr;
        let line = self.line(expression.span());
        let kind = match expression {
            Expr::Const(constant) => Kind::Constant(self.constant(&constant.value, line)?),
            Expr::Var(variable) => self.variable(variable.id),
            Expr::List(list) => Kind::List(self.expressions(&list.items)?),
            Expr::Tuple(tuple) => Kind::Tuple(self.expressions(&tuple.items)?),
            Expr::Map(map) => {
                Kind::Dict(self.expressions(&map.keys)?.into_iter().zip(self.expressions(&map.values)?).collect())
            }
            Expr::UnaryOp(unary) => match unary.op {
                parsed::UnaryOpKind::Not => Kind::Not(self.boxed(&unary.expr)?),
                parsed::UnaryOpKind::Neg => Kind::Negate(self.boxed(&unary.expr)?),
            },
            Expr::BinOp(binary) => return self.binary(binary),
            Expr::Compare(chain) => return self.chain(chain),
            Expr::IfExpr(choice) => return self.choice(choice),
            Expr::GetAttr(attribute) => Kind::Attribute(self.boxed(&attribute.expr)?, name(attribute.name)),
            Expr::GetItem(item) => Kind::Item(self.pair(&item.expr, &item.subscript_expr)?),
            Expr::Slice(slice) => self.slice(slice)?,
            Expr::Call(call) => Kind::Call(self.boxed(&call.expr)?, self.arguments(&call.args)?),
            Expr::Filter(filter) if let (CALL, Some(callee)) = (filter.name, &filter.expr) => {
                Kind::Call(self.boxed(callee)?, self.arguments(&filter.args)?)
            }
            Expr::Filter(filter) => {
                let input = filter.expr.as_ref().ok_or_else(|| Mistake::new(line, "a filter without input"))?;
                Kind::Filter(
                    self.boxed(input)?,
                    self.filter(Role::Filter, filter.name, &filter.args, filter.span())?.into(),
                )
            }
            Expr::Test(test) => Kind::Filter(
                self.boxed(&test.expr)?,
                self.filter(Role::Test, test.name, &test.args, test.span())?.into(),
            ),
        };
        Ok(Expression { line, kind })
    }

    pub fn optional(&mut self, expression: Option<&parsed::Expr>) -> Lowered<Option<Expression>> {
        expression.map(|expression| self.expression(expression)).transpose()
    }

    fn boxed(&mut self, expression: &parsed::Expr) -> Lowered<Box<Expression>> {
        self.expression(expression).map(Box::new)
    }

    fn pair(&mut self, left: &parsed::Expr, right: &parsed::Expr) -> Lowered<Box<[Expression; 2]>> {
        Ok(Box::new([self.expression(left)?, self.expression(right)?]))
    }

    fn expressions(&mut self, expressions: &[parsed::Expr]) -> Lowered<Vec<Expression>> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    fn constant(&self, value: &minijinja::Value, line: u32) -> Lowered<Value> {
        use minijinja::value::ValueKind;
        let constant = match value.kind() {
            ValueKind::String => {
                value.as_str().and_then(|index| self.rewritten.string(index)).map(|(text, _)| text.clone().into())
            }
            ValueKind::Bool => Some(value.is_true().into()),
            ValueKind::Number if value.is_integer() => i128::try_from(value.clone()).ok().map(Value::Int),
            ValueKind::Number => f64::try_from(value.clone()).ok().map(Value::Float),
            _ => Some(Value::None),
        };
        constant.ok_or_else(|| Mistake::new(line, "the number is too large"))
    }

    fn variable(&mut self, identifier: &str) -> Kind {
        let name = name(identifier);
        match &*name.text {
            "loop" => self.reads.loops += 1,
            "varargs" => self.reads.varargs += 1,
            "kwargs" => self.reads.kwargs += 1,
            "caller" => self.reads.caller += 1,
            _ => {}
        }
        Kind::Variable(name)
    }

    fn binary(&mut self, binary: &parsed::BinOp) -> Lowered<Expression> {
        use parsed::BinOpKind as Parsed;
        let operands = self.pair(&binary.left, &binary.right)?;
        let line = operands[1].line;
        let compare =
            |comparison, [left, right]: [Expression; 2]| Kind::Compare(left.into(), vec![(comparison, right)]);
        let kind = match binary.op {
            Parsed::Eq => compare(Comparison::Equal, *operands),
            Parsed::Ne => compare(Comparison::NotEqual, *operands),
            Parsed::Lt => compare(Comparison::Less, *operands),
            Parsed::Lte => compare(Comparison::LessOrEqual, *operands),
            Parsed::Gt => compare(Comparison::Greater, *operands),
            Parsed::Gte => compare(Comparison::GreaterOrEqual, *operands),
            Parsed::In => compare(Comparison::In, *operands),
            Parsed::ScAnd => Kind::And(operands),
            Parsed::ScOr => Kind::Or(operands),
            Parsed::Add => Kind::Arithmetic(Operator::Add, operands),
            Parsed::Sub => Kind::Arithmetic(Operator::Subtract, operands),
            Parsed::Mul => Kind::Arithmetic(Operator::Multiply, operands),
            Parsed::Div => Kind::Arithmetic(Operator::Divide, operands),
            Parsed::FloorDiv => Kind::Arithmetic(Operator::FloorDivide, operands),
            Parsed::Rem => Kind::Arithmetic(Operator::Remainder, operands),
            Parsed::Pow => Kind::Arithmetic(Operator::Power, operands),
            Parsed::Concat => match *operands {
                [Expression { kind: Kind::Concat(mut parts), .. }, last] => {
                    parts.push(last);
                    Kind::Concat(parts)
                }
                parts => Kind::Concat(parts.into()),
            },
        };
        Ok(Expression { line, kind })
    }

    fn chain(&mut self, chain: &parsed::Compare) -> Lowered<Expression> {
        use parsed::CompareOpKind as Parsed;
        let first = self.boxed(&chain.expr)?;
        let links = chain.ops.iter().map(|link| {
            let comparison = match link.op {
                Parsed::Eq => Comparison::Equal,
                Parsed::Ne => Comparison::NotEqual,
                Parsed::Lt => Comparison::Less,
                Parsed::Lte => Comparison::LessOrEqual,
                Parsed::Gt => Comparison::Greater,
                Parsed::Gte => Comparison::GreaterOrEqual,
                Parsed::In => Comparison::In,
                Parsed::NotIn => Comparison::NotIn,
            };
            Ok((comparison, self.expression(&link.expr)?))
        });
        Ok(Expression { line: first.line, kind: Kind::Compare(first, links.collect::<Lowered<_>>()?) })
    }

    fn choice(&mut self, choice: &parsed::IfExpr) -> Lowered<Expression> {
        self.conditions += 1;
        let (condition, then) = (self.boxed(&choice.test_expr)?, self.boxed(&choice.true_expr)?);
        let otherwise = self.optional(choice.false_expr.as_ref())?.map(Box::new);
        self.conditions -= 1;
        Ok(Expression { line: condition.line, kind: Kind::If { condition, then, otherwise } })
    }

    fn slice(&mut self, slice: &parsed::Slice) -> Lowered<Kind> {
        let bounds = [
            self.optional(slice.start.as_ref())?,
            self.optional(slice.stop.as_ref())?,
            self.optional(slice.step.as_ref())?,
        ];
        Ok(Kind::Slice(self.boxed(&slice.expr)?, Box::new(bounds)))
    }

    pub fn arguments(&mut self, arguments: &[parsed::CallArg]) -> Lowered<Vec<Argument>> {
        let lowered = arguments.iter().map(|argument| {
            Ok(match argument {
                parsed::CallArg::Pos(value) => Argument::Positional(self.expression(value)?),
                parsed::CallArg::Kwarg(keyword, value) => Argument::Named(name(keyword), self.expression(value)?),
                parsed::CallArg::PosSplat(value) => Argument::Spread(self.expression(value)?),
                parsed::CallArg::KwargSplat(value) => Argument::SpreadNamed(self.expression(value)?),
            })
        });
        lowered.collect()
    }

    fn filter(&mut self, role: Role, identifier: &str, arguments: &[parsed::CallArg], span: Span) -> Lowered<Filter> {
        let name = name(&identifier.replace(' ', ""));
        let function = library::find(role, &name.text);
        if function.is_none() && self.conditions == 0 {
            let (message, hint) = library::unknown(role, &name.text);
            return Err(Mistake { line: self.line(span), message, hint });
        }
        Ok(Filter { role, name, function, arguments: self.arguments(arguments)? })
    }

    /// The filters of a `filter` or `set` block, in the order in which they apply.
    pub fn filter_chain(&mut self, mut last: Option<&parsed::Expr>) -> Lowered<Vec<Filter>> {
        let mut filters = Vec::new();
        while let Some(parsed::Expr::Filter(filter)) = last {
            filters.push(self.filter(Role::Filter, filter.name, &filter.args, filter.span())?);
            last = filter.expr.as_ref();
        }
        filters.reverse();
        Ok(filters)
    }
}
