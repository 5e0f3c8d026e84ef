//! Names each computed column as the query spells it, without its tables: `sum(x)`, not `sum(/big.csv.x)`.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, ObjectNamePart, Select, SelectItem, TableFactor, TableWithJoins, VisitorMut, visit_expressions_mut,
};

use super::quoted;
use crate::error::TaskError;

/// Generated SQL has expressions of many pages, which would make poor names.
const MAX_NAME_CHARS: usize = 120;

pub(super) struct ColumnNames;

impl VisitorMut for ColumnNames {
    type Break = TaskError;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<TaskError> {
        let tables: HashSet<String> = select.from.iter().flat_map(table_names).collect();
        let alias_of = |item: &SelectItem| match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.clone()),
            _ => None,
        };
        let mut taken: HashSet<String> = select.projection.iter().filter_map(alias_of).collect();
        let mut columns = HashSet::new();
        for item in &mut select.projection {
            let SelectItem::UnnamedExpr(expr) = item else { continue };
            if is_column(expr, &tables) && columns.insert(expr.to_string()) {
                taken.insert(spelling(expr, &tables));
            } else {
                let alias = quoted(free_name(expr, &tables, &mut taken));
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
            }
        }
        ControlFlow::Continue(())
    }
}

/// The names by which a query may refer to these tables.
fn table_names(from: &TableWithJoins) -> Vec<String> {
    let names = |table: &TableFactor| match table {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::Function { alias: Some(alias), .. }
        | TableFactor::UNNEST { alias: Some(alias), .. }
        | TableFactor::NestedJoin { alias: Some(alias), .. } => vec![alias.name.value.clone()],
        TableFactor::Table { name, .. } => {
            Vec::from_iter(name.0.last().and_then(ObjectNamePart::as_ident).map(|name| name.value.clone()))
        }
        TableFactor::NestedJoin { table_with_joins, .. } => table_names(table_with_joins),
        _ => Vec::new(),
    };
    from.joins.iter().map(|join| &join.relation).chain([&from.relation]).flat_map(names).collect()
}

fn is_column(expr: &Expr, tables: &HashSet<String>) -> bool {
    match expr {
        Expr::Identifier(_) => true,
        Expr::CompoundIdentifier(parts) => parts.len() == 2 && tables.contains(&parts[0].value),
        Expr::Nested(inner) => is_column(inner, tables),
        _ => false,
    }
}

/// A unique name for a column: its short name, or else the name with its tables, or else the short name with a number.
fn free_name(expr: &Expr, tables: &HashSet<String>, taken: &mut HashSet<String>) -> String {
    let short = spelling(expr, tables);
    let qualified = std::iter::once_with(|| spelling(expr, &HashSet::new()));
    let numbered = (2..).map(|number| format!("{short}_{number}"));
    let mut names = std::iter::once(short.clone()).chain(qualified).chain(numbered);
    names.find(|name| taken.insert(name.clone())).expect("there is no last number")
}

/// The expression's text, with functions in lower case, and without these tables' names.
fn spelling(expr: &Expr, tables: &HashSet<String>) -> String {
    let mut expr = expr.clone();
    let _: ControlFlow<()> = visit_expressions_mut(&mut expr, |part| {
        match part {
            Expr::CompoundIdentifier(parts) if tables.contains(&parts[0].value) => drop(parts.remove(0)),
            Expr::Function(call) => call.name = Ident::new(call.name.to_string().to_lowercase()).into(),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    expr.to_string().chars().take(MAX_NAME_CHARS).collect()
}
