//! Turns long chains of `AND`, `OR` and `UNION ALL` into balanced trees, and refuses what is still too deep.
//!
//! The parser makes `a OR b OR c` a tree as deep as the chain is long. Much of planning takes time with the square of
//! the depth, and these three operators give the same rows however they are grouped.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Query, SetExpr, SetOperator, SetQuantifier, Statement, Value, Values, VisitMut, VisitorMut,
};

use crate::error::{Result, TaskError, fatal};

/// The longest chain of operators that cannot be regrouped, as in `a + b + c`, or alternating `UNION` and `EXCEPT`.
const MAX_DEPTH: usize = 10_000;
/// A chain up to this long stays as it was written.
pub(in crate::sql) const MAX_UNBALANCED_TERMS: usize = 32;

pub(super) fn chains(statement: &mut Statement) -> Result<()> {
    statement.visit(&mut Balancer { depth: 0 }).break_value().map_or(Ok(()), Err)
}

struct Balancer {
    depth: usize,
}

impl VisitorMut for Balancer {
    type Break = TaskError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<TaskError> {
        balance_unions(&mut query.body, self.depth)
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<TaskError> {
        self.depth += 1;
        balance(expr);
        check(self.depth)
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<TaskError> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

fn balance_unions(body: &mut SetExpr, depth: usize) -> ControlFlow<TaskError> {
    check(depth)?;
    balance(body);
    if let SetExpr::SetOperation { left, right, .. } = body {
        balance_unions(left, depth + 1)?;
        balance_unions(right, depth + 1)?;
    }
    ControlFlow::Continue(())
}

fn check(depth: usize) -> ControlFlow<TaskError> {
    match depth {
        ..=MAX_DEPTH => ControlFlow::Continue(()),
        _ => ControlFlow::Break(fatal!(
            "a chain of operators other than AND, OR and UNION ALL is at most {MAX_DEPTH} long"
        )),
    }
}

/// A node that may join two others by an associative operator.
trait ChainNode: Sized {
    type Operator: PartialEq;

    fn operator(&self) -> Option<Self::Operator>;
    /// The two operands. The node must have an operator.
    fn sides(&mut self) -> (&mut Self, &mut Self);
    fn join(left: Self, operator: &Self::Operator, right: Self) -> Self;
    /// Moves the node out, and leaves a placeholder.
    fn take(&mut self) -> Self;
}

fn balance<Node: ChainNode>(root: &mut Node) {
    let Some(operator) = root.operator() else { return };
    let mut last_first = Vec::new();
    let mut rest = &mut *root;
    while rest.operator().as_ref() == Some(&operator) {
        let (left, right) = rest.sides();
        last_first.push(right);
        rest = left;
    }
    last_first.push(rest);
    if last_first.len() > MAX_UNBALANCED_TERMS {
        let terms = last_first.into_iter().rev().map(Node::take).collect();
        drop_iteratively(std::mem::replace(root, tree(terms, &operator)));
    }
}

fn tree<Node: ChainNode>(mut terms: Vec<Node>, operator: &Node::Operator) -> Node {
    match terms.len() {
        1 => terms.remove(0),
        length => {
            let later = terms.split_off(length / 2);
            Node::join(tree(terms, operator), operator, tree(later, operator))
        }
    }
}

/// Drops a chain node by node, since a plain drop would recurse through all of it.
fn drop_iteratively<Node: ChainNode>(mut chain: Node) {
    while chain.operator().is_some() {
        chain = chain.sides().0.take();
    }
}

impl ChainNode for Expr {
    type Operator = BinaryOperator;

    fn operator(&self) -> Option<BinaryOperator> {
        match self {
            Self::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => Some(op.clone()),
            _ => None,
        }
    }

    fn sides(&mut self) -> (&mut Self, &mut Self) {
        let Self::BinaryOp { left, right, .. } = self else { unreachable!("it has an operator") };
        (left, right)
    }

    fn join(left: Self, operator: &BinaryOperator, right: Self) -> Self {
        Self::BinaryOp { left: left.into(), op: operator.clone(), right: right.into() }
    }

    fn take(&mut self) -> Self {
        std::mem::replace(self, Self::value(Value::Null))
    }
}

impl ChainNode for SetExpr {
    type Operator = ();

    fn operator(&self) -> Option<()> {
        matches!(self, Self::SetOperation { op: SetOperator::Union, set_quantifier: SetQuantifier::All, .. })
            .then_some(())
    }

    fn sides(&mut self) -> (&mut Self, &mut Self) {
        let Self::SetOperation { left, right, .. } = self else { unreachable!("it has an operator") };
        (left, right)
    }

    fn join(left: Self, (): &(), right: Self) -> Self {
        let left = left.into();
        let right = right.into();
        Self::SetOperation { left, op: SetOperator::Union, set_quantifier: SetQuantifier::All, right }
    }

    fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Values(Values { explicit_row: false, value_keyword: false, rows: Vec::new() }))
    }
}
