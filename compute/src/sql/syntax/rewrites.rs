//! Rewrites the clauses that DataFusion would ignore or refuse into forms that it supports.

use std::mem;
use std::ops::ControlFlow;

use datafusion::arrow::compute::kernels::cast_utils::string_to_timestamp_nanos;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CastKind, Cte, DataType, ExactNumberInfo, Expr, Fetch, GroupByExpr, GroupByWithModifier,
    JoinOperator, LimitClause, OrderByExpr, OrderByKind, Query, Select, SelectFlavor, SelectItem, SetExpr, TableFactor,
    UnaryOperator, Value, VisitorMut,
};

use super::{call, chains, select_all, subquery, table_alias, wildcards};
use crate::error::{TaskError, fatal};
use crate::sql::shared::new_shared_name;
use crate::sql::{match_name, named_type};

const DOUBLE: DataType = DataType::Double(ExactNumberInfo::None);

pub(super) struct Rewrites;

impl VisitorMut for Rewrites {
    type Break = TaskError;

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<TaskError> {
        query.with.iter_mut().flat_map(|with| &mut with.cte_tables).for_each(name_definition);
        if let Some(order) = &mut query.order_by
            && let OrderByKind::Expressions(keys) = &order.kind
            && let [OrderByExpr { expr: Expr::Identifier(name), options, .. }] = &keys[..]
            && name.quote_style.is_none()
            && name.value.eq_ignore_ascii_case("all")
        {
            order.kind = OrderByKind::All(options.clone());
        }
        order_by_aliases(query);
        match query.fetch.take() {
            Some(fetch) => fetch_as_limit(fetch, &mut query.limit_clause),
            None => ControlFlow::Continue(()),
        }
    }

    /// A join in brackets that has a name is a subquery, in which `USING` is resolved as in any other.
    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<TaskError> {
        if let TableFactor::NestedJoin { alias: alias @ Some(_), .. } = table {
            let alias = alias.take();
            *table = subquery(select_all(table.clone()), alias);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<TaskError> {
        select.projection.iter_mut().for_each(wildcards::check_replacements);
        if mem::replace(&mut select.flavor, SelectFlavor::Standard) == SelectFlavor::FromFirstNoSelect {
            select.projection = vec![SelectItem::Wildcard(Default::default())];
        }
        for join in select.from.iter_mut().flat_map(|table| &mut table.joins) {
            join.join_operator = match mem::replace(&mut join.join_operator, JoinOperator::CrossApply) {
                JoinOperator::Semi(constraint) => JoinOperator::LeftSemi(constraint),
                JoinOperator::Anti(constraint) => JoinOperator::LeftAnti(constraint),
                other => other,
            };
        }
        if let GroupByExpr::Expressions(keys, modifiers) = &mut select.group_by
            && let Some(modifier) = modifiers.pop()
        {
            *keys = vec![grouping_sets(mem::take(keys), modifier)];
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<TaskError> {
        chains::flatten(expr);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<TaskError> {
        keep_nanoseconds(expr);
        match expr {
            // As in standard SQL, a literal with an exponent is approximate, and any other is exact.
            Expr::Value(literal) if let Value::Number(digits, _) = &literal.value => {
                if digits.contains(['e', 'E']) {
                    *expr = as_type(Expr::value(Value::SingleQuotedString(digits.replace('_', ""))), DOUBLE);
                } else if digits.parse().is_ok_and(|whole: u64| whole > i64::MIN.unsigned_abs()) {
                    *expr = as_type(expr.clone(), DataType::Decimal(ExactNumberInfo::PrecisionAndScale(20, 0)));
                }
            }
            // DataFusion tells expressions apart by their names, from which it leaves casts out. It would take
            // `unnest([x::int])` for `unnest([x])`, so the type is put in the name until the query is planned.
            Expr::Cast { kind, expr: operand, data_type, .. } if !matches!(**operand, Expr::Value(_)) => {
                let label = Expr::value(Value::SingleQuotedString(label_of_cast(kind, data_type)));
                *expr = call("labelled", vec![mem::replace(expr, Expr::value(Value::Null)), label]);
            }
            // DataFusion refuses to negate an unsigned integer.
            Expr::UnaryOp { op: UnaryOperator::Minus, expr: operand } if !is_literal(operand) => {
                **operand = call("signed", vec![mem::replace(&mut **operand, Expr::value(Value::Null))]);
            }
            Expr::Interval(interval)
                if interval.leading_field.is_some()
                    && matches!(
                        *interval.value,
                        Expr::Nested(_) | Expr::Identifier(_) | Expr::CompoundIdentifier(_)
                    ) =>
            {
                let one = Expr::value(Value::SingleQuotedString("1".into()));
                let count = mem::replace(&mut interval.value, Box::new(one));
                *expr = Expr::BinaryOp { left: count, op: BinaryOperator::Multiply, right: Box::new(expr.clone()) };
            }
            Expr::RLike { negated, expr: text, pattern, .. } => {
                let op = if *negated { BinaryOperator::PGRegexNotMatch } else { BinaryOperator::PGRegexMatch };
                *expr = Expr::BinaryOp { left: text.clone(), op, right: pattern.clone() };
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. }
                if let Expr::Array(list) = &**right
                    && !list.elem.is_empty() =>
            {
                *expr = Expr::InList { expr: left.clone(), list: list.elem.clone(), negated: false };
            }
            // Rewrite ANY as NOT ALL: DataFusion's ALL handles a NULL in the list correctly, and its ANY does not.
            Expr::AnyOp { left, compare_op, right, .. } if !matches!(**right, Expr::Subquery(_)) => {
                if let Some(compare_op) = opposite(compare_op) {
                    let none = Expr::AllOp { left: left.clone(), compare_op, right: right.clone() };
                    *expr = Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(none) };
                }
            }
            // DataFusion takes a tuple only if it starts with a name or a literal.
            Expr::Tuple(values) if values.first().is_some_and(|first| !is_name_or_literal(first)) => {
                *expr = call("struct", mem::take(values));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// A literal timestamp with more than six places is a `timestamp(9)`, in the years which that can hold.
fn keep_nanoseconds(expr: &mut Expr) {
    let (data_type, literal) = match expr {
        Expr::TypedString(typed) => (&mut typed.data_type, &typed.value),
        Expr::Cast { expr, data_type, .. } => match &**expr {
            Expr::Value(literal) => (data_type, literal),
            _ => return,
        },
        _ => return,
    };
    if let (DataType::Timestamp(places @ None, _), Value::SingleQuotedString(text)) = (data_type, &literal.value) {
        let nanoseconds = string_to_timestamp_nanos(text).ok();
        *places = nanoseconds.filter(|nanoseconds| nanoseconds % 1000 != 0).map(|_| 9);
    }
}

/// Resolves ORDER BY keys to output columns, in any letter case, since those take precedence over the table's columns.
fn order_by_aliases(query: &mut Query) {
    let (SetExpr::Select(select), Some(order)) = (&*query.body, &mut query.order_by) else { return };
    let OrderByKind::Expressions(keys) = &mut order.kind else { return };
    let names = select.projection.iter().filter_map(|item| match item {
        SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
            Some(&*name.value)
        }
        _ => None,
    });
    for key in keys {
        if let Expr::Identifier(name) = &mut key.expr
            && let Some(selected) = match_name(&name.value, names.clone())
        {
            name.value = selected.to_owned();
        }
    }
}

/// Two spellings of one cast, as in SELECT and in GROUP BY, get the same label.
fn label_of_cast(kind: &CastKind, to: &DataType) -> String {
    let to = named_type(&to.to_string()).map_or_else(|_| to.to_string(), |to| to.to_string());
    if matches!(kind, CastKind::TryCast | CastKind::SafeCast) { format!("try {to}") } else { to }
}

fn is_literal(expr: &Expr) -> bool {
    match expr {
        Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } => is_literal(inner),
        other => matches!(other, Expr::Value(_) | Expr::Interval(_)),
    }
}

fn is_name_or_literal(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_))
}

fn opposite(comparison: &BinaryOperator) -> Option<BinaryOperator> {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let mut pairs =
        [(Eq, NotEq), (Lt, GtEq), (Gt, LtEq)].into_iter().flat_map(|(a, b)| [(a.clone(), b.clone()), (b, a)]);
    pairs.find(|(own, _)| own == comparison).map(|(_, opposite)| opposite)
}

/// Gives a CTE's query a name of its own, by which its copies are known in the plan. `MATERIALIZED` changes no result:
/// the planner evaluates a CTE once wherever twice could differ.
fn name_definition(cte: &mut Cte) {
    let placeholder = select_all(TableFactor::UNNEST {
        alias: None,
        array_exprs: Vec::new(),
        with_offset: false,
        with_offset_alias: None,
        with_ordinality: false,
    });
    let definition = mem::replace(&mut *cte.query, placeholder);
    *cte.query = select_all(subquery(definition, Some(table_alias(new_shared_name()))));
    cte.materialized = None;
}

fn fetch_as_limit(fetch: Fetch, clause: &mut Option<LimitClause>) -> ControlFlow<TaskError> {
    let unlimited = LimitClause::LimitOffset { limit: None, offset: None, limit_by: Vec::new() };
    let LimitClause::LimitOffset { limit: limit @ None, .. } = clause.get_or_insert(unlimited) else {
        return ControlFlow::Break(fatal!("a query has LIMIT or FETCH, not both"));
    };
    *limit = Some(fetch.quantity.unwrap_or_else(|| Expr::value(Value::Number("1".into(), false))));
    ControlFlow::Continue(())
}

/// `GROUP BY a, b WITH ROLLUP`, as Hive and MySQL write it.
fn grouping_sets(keys: Vec<Expr>, modifier: GroupByWithModifier) -> Expr {
    let keys = keys.into_iter().map(|key| vec![key]).collect();
    match modifier {
        GroupByWithModifier::GroupingSets(sets) => sets,
        GroupByWithModifier::Cube => Expr::Cube(keys),
        _ => Expr::Rollup(keys),
    }
}

fn as_type(expr: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(expr), data_type, format: None }
}
