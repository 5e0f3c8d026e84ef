//! Refuses the clauses that parse but that DataFusion would ignore, with errors in SQL's terms.
//!
//! The patterns here name every field, so that a clause which a later parser adds breaks the build until it is handled.

use std::fmt::Display;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArgumentClause, FunctionArguments, GroupByExpr, GroupByWithModifier,
    JoinConstraint, JoinOperator, LimitClause, OrderBy, OrderByKind, PipeOperator, Query, Select, SelectFlavor,
    SelectItem, TableAlias, TableFactor, Value, Visitor,
};

use crate::error::{TaskError, fatal};
use crate::printing::shown;
use crate::sql::SESSION;

type Verdict = ControlFlow<TaskError>;

/// Refuses the first of these clauses that is present.
fn refuse_any<const N: usize>(clauses: [(bool, &str); N]) -> Verdict {
    clauses.into_iter().find(|(present, _)| *present).map_or(Verdict::Continue(()), |(_, name)| refuse(name))
}

fn refuse(what: impl Display) -> Verdict {
    Verdict::Break(fatal!("not supported: {what}"))
}

pub(super) struct Unsupported;

impl Visitor for Unsupported {
    type Break = TaskError;

    fn pre_visit_query(&mut self, query: &Query) -> Verdict {
        let Query {
            with,
            body: _,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let ctes = || with.iter().flat_map(|with| &with.cte_tables);
        ctes().try_for_each(|cte| check_alias(Some(&cte.alias)))?;
        refuse_any([
            (with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
            (ctes().any(|cte| cte.from.is_some()), "FROM after a CTE"),
            (fetch.as_ref().is_some_and(|fetch| fetch.with_ties), "WITH TIES; use QUALIFY rank() OVER (...) <= n"),
            (fetch.as_ref().is_some_and(|fetch| fetch.percent), "FETCH ... PERCENT; use TABLESAMPLE or ntile"),
            (limits_groups(limit_clause.as_ref()), "LIMIT ... BY; use QUALIFY row_number() OVER (...) <= n"),
            (order_by.as_ref().is_some_and(orders_by_parameter), "a parameter as a key of ORDER BY"),
            (!locks.is_empty(), "FOR UPDATE and FOR SHARE"),
            (for_clause.is_some(), "FOR JSON and FOR XML"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT; set `format` in `output`"),
            (pipe_operators.iter().any(sorts_groups), "ASC and DESC in AGGREGATE; add an ORDER BY"),
        ])
    }

    fn pre_visit_select(&mut self, select: &Select) -> Verdict {
        let Select {
            select_token: _,
            // These are comments.
            optimizer_hints: _,
            distinct: _,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection: _,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having: _,
            named_window: _,
            qualify: _,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        from.iter().flat_map(|table| &table.joins).try_for_each(|join| check_join(&join.join_operator))?;
        refuse_any([
            (projection.is_empty() && *flavor != SelectFlavor::FromFirstNoSelect, "SELECT with no columns"),
            (projection.iter().any(matches_names), "* ILIKE"),
            (select_modifiers.is_some() || value_table_mode.is_some(), "a modifier after SELECT"),
            (top.is_some(), "TOP; use LIMIT"),
            (exclude.is_some(), "EXCLUDE, other than right after *"),
            (into.is_some(), "SELECT INTO; name the directory in `output`"),
            (!lateral_views.is_empty(), "LATERAL VIEW; use unnest in the SELECT list"),
            (prewhere.is_some(), "PREWHERE; use WHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!has_plain_modifiers(group_by), "this modifier of GROUP BY; use GROUPING SETS, ROLLUP or CUBE"),
            (
                matches!(group_by, GroupByExpr::Expressions(keys, _) if keys.iter().any(is_parameter)),
                "a parameter as a key of GROUP BY",
            ),
            (!cluster_by.is_empty(), "CLUSTER BY; use `shuffle` in the spec"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY; use `shuffle` in the spec"),
            (!sort_by.is_empty(), "SORT BY; use ORDER BY, or `shuffle` in the spec"),
        ])
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> Verdict {
        match table {
            TableFactor::Table {
                name: _,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample: _,
                index_hints,
            } => {
                check_alias(alias.as_ref())?;
                refuse_any([
                    (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS"),
                    (!with_hints.is_empty() || !index_hints.is_empty(), "table hints"),
                    (version.is_some(), "reading a table as of a time or a version"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (!partitions.is_empty(), "PARTITION after a table; use WHERE"),
                    (json_path.is_some(), "a path after a table"),
                ])
            }
            TableFactor::Derived { lateral: _, subquery: _, alias, sample: _ } => check_alias(alias.as_ref()),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                table_with_joins.joins.iter().try_for_each(|join| check_join(&join.join_operator))?;
                check_alias(alias.as_ref())
            }
            TableFactor::Function { lateral: _, name: _, args: _, with_ordinality, alias }
            | TableFactor::UNNEST { alias, array_exprs: _, with_offset: _, with_offset_alias: _, with_ordinality } => {
                check_alias(alias.as_ref())?;
                refuse_any([(*with_ordinality, "WITH ORDINALITY")])
            }
            TableFactor::Pivot { .. } => refuse("PIVOT; write an aggregate with FILTER (WHERE ...) for each column"),
            TableFactor::Unpivot { .. } => refuse("UNPIVOT; write a SELECT for each column, joined by UNION ALL"),
            TableFactor::MatchRecognize { .. } => refuse("MATCH_RECOGNIZE"),
            other => refuse(shown(&other.to_string())),
        }
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> Verdict {
        use Expr::*;
        match expr {
            Function(call) => check_call(call),
            BinaryOp { op: BinaryOperator::Arrow | BinaryOperator::LongArrow, .. } => {
                refuse("the -> operator and lambdas; use json_extract for JSON, and unnest for lists")
            }
            Trim { trim_characters: Some(characters), .. } if characters.len() > 1 => refuse(shown(&expr.to_string())),
            Identifier(_) | CompoundIdentifier(_) | CompoundFieldAccess { .. } | JsonAccess { .. } | Nested(_) => ok(),
            Value(_) | TypedString(_) | Interval(_) | Array(_) | Tuple(_) | Struct { .. } | Named { .. } => ok(),
            Dictionary(_) | Map(_) | Wildcard(_) | QualifiedWildcard(..) | UnaryOp { .. } | BinaryOp { .. } => ok(),
            IsNull(_) | IsNotNull(_) | IsTrue(_) | IsNotTrue(_) | IsFalse(_) | IsNotFalse(_) | IsUnknown(_) => ok(),
            IsNotUnknown(_) | IsDistinctFrom(..) | IsNotDistinctFrom(..) | Between { .. } | InList { .. } => ok(),
            Like { .. } | ILike { .. } | SimilarTo { .. } | AnyOp { .. } | AllOp { .. } | Case { .. } => ok(),
            Cast { .. } | AtTimeZone { .. } | Extract { .. } | Ceil { .. } | Floor { .. } | Position { .. } => ok(),
            Substring { .. } | Trim { .. } | Overlay { .. } | Exists { .. } | Subquery(_) | InSubquery { .. } => ok(),
            GroupingSets(_) | Cube(_) | Rollup(_) | Lambda(_) | RLike { .. } => ok(),
            other => refuse(shown(&other.to_string())),
        }
    }
}

fn ok() -> Verdict {
    Verdict::Continue(())
}

/// A parameter is refused as a key of GROUP BY or ORDER BY, since its value would be read as a column's position.
fn is_parameter(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(literal) if matches!(literal.value, Value::Placeholder(_)))
}

fn orders_by_parameter(order: &OrderBy) -> bool {
    matches!(&order.kind, OrderByKind::Expressions(keys) if keys.iter().any(|key| is_parameter(&key.expr)))
}

fn limits_groups(clause: Option<&LimitClause>) -> bool {
    matches!(clause, Some(LimitClause::LimitOffset { limit_by, .. }) if !limit_by.is_empty())
}

fn sorts_groups(operator: &PipeOperator) -> bool {
    let PipeOperator::Aggregate { full_table_exprs, group_by_expr } = operator else { return false };
    full_table_exprs.iter().chain(group_by_expr).any(|item| !item.order_by.to_string().is_empty())
}

fn matches_names(item: &SelectItem) -> bool {
    matches!(item, SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) if options.opt_ilike.is_some())
}

fn has_plain_modifiers(group_by: &GroupByExpr) -> bool {
    match group_by {
        GroupByExpr::All(modifiers) => modifiers.is_empty(),
        GroupByExpr::Expressions(_, modifiers) => matches!(
            modifiers[..],
            [] | [GroupByWithModifier::Rollup | GroupByWithModifier::Cube | GroupByWithModifier::GroupingSets(_)]
        ),
    }
}

fn check_alias(alias: Option<&TableAlias>) -> Verdict {
    let Some(TableAlias { explicit: _, name: _, columns, at }) = alias else { return ok() };
    let has_types = columns.iter().any(|column| column.data_type.is_some());
    refuse_any([(has_types, "types in a table's alias; use CAST"), (at.is_some(), "AT in a table's alias")])
}

fn check_join(operator: &JoinOperator) -> Verdict {
    use JoinOperator::*;
    match operator {
        Join(_) | Inner(_) | Left(_) | LeftOuter(_) | Right(_) | RightOuter(_) | FullOuter(_) => ok(),
        Semi(_) | LeftSemi(_) | RightSemi(_) | Anti(_) | LeftAnti(_) | RightAnti(_) => ok(),
        CrossJoin(JoinConstraint::None) => ok(),
        CrossApply | OuterApply => refuse("APPLY; use JOIN LATERAL"),
        AsOf { .. } => refuse("ASOF JOIN"),
        _ => refuse("this kind of JOIN"),
    }
}

/// Refuses a clause such as DISTINCT or FILTER on a kind of function that would ignore it.
fn check_call(call: &Function) -> Verdict {
    let Function { name, uses_odbc_syntax: _, parameters, args, within_group, filter, null_treatment, over } = call;
    let function = name.to_string().trim_matches('"').to_lowercase();
    let (distinct, clauses) = match args {
        FunctionArguments::List(list) => (list.duplicate_treatment.is_some(), &list.clauses[..]),
        FunctionArguments::Subquery(_) => return refuse(format_args!("{name}(SELECT ...); add a pair of brackets")),
        FunctionArguments::None => (false, &[][..]),
    };
    let is_window = over.is_some() && SESSION.window_functions().contains_key(&function);
    let is_scalar = SESSION.scalar_functions().contains_key(&function) || function.starts_with("unnest");
    let treats_nulls = null_treatment.is_some()
        || clauses.iter().any(|it| matches!(it, FunctionArgumentClause::IgnoreOrRespectNulls(_)));
    let misplaced = [
        (*parameters != FunctionArguments::None, "a second list of arguments"),
        ((is_scalar || is_window) && distinct, "DISTINCT"),
        ((is_scalar || is_window) && filter.is_some(), "FILTER"),
        (is_scalar && over.is_some(), "OVER"),
        (is_scalar && treats_nulls, "IGNORE NULLS"),
        (is_scalar && !(clauses.is_empty() && within_group.is_empty()), "ORDER BY"),
    ];
    match misplaced.into_iter().find(|(present, _)| *present) {
        Some((_, clause)) => Verdict::Break(fatal!("the function `{function}` does not take {clause}")),
        None => ok(),
    }
}
