//! Turns a long chain of arithmetic into one call of `arithmetic_chain`.

use datafusion::sql::sqlparser::ast::BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus};
use datafusion::sql::sqlparser::ast::{Expr, Value};

use super::call;

/// A chain up to this long stays as it was written.
const MAX_NESTED_OPERATORS: usize = 12;

pub(super) fn flatten(expr: &mut Expr) {
    if std::iter::successors(last_link(expr), |left| last_link(left)).nth(MAX_NESTED_OPERATORS).is_none() {
        return;
    }
    let mut rest = std::mem::replace(expr, Expr::value(Value::Null));
    let mut signs = Vec::new();
    let mut last_first = Vec::new();
    while last_link(&rest).is_some() {
        let Expr::BinaryOp { left, op, right } = rest else { unreachable!("a link is an operator") };
        signs.push(op.to_string());
        last_first.push(*right);
        rest = *left;
    }
    signs.reverse();
    last_first.extend([rest, Expr::value(Value::SingleQuotedString(signs.join(" ")))]);
    last_first.reverse();
    *expr = call("arithmetic_chain", last_first);
}

/// The left operand, if `expr` continues a chain. A literal interval ends a chain, since its value decides whether a
/// date stays a date.
fn last_link(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::BinaryOp { left, op: Plus | Minus | Multiply | Divide | Modulo, right }
            if !matches!(**left, Expr::Interval(_)) && !matches!(**right, Expr::Interval(_)) =>
        {
            Some(left)
        }
        _ => None,
    }
}
