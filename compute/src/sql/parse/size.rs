//! Measures a query as the planner expands it, by copying a CTE or an earlier step into every place that reads it.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{ObjectName, Query, Select, Statement, Visit, Visitor};

/// The number of SELECTs and table references in the query, or in its largest CTE if that is more. A CTE counts each
/// time that it is read, and the table `input` counts as `input_size`.
pub(crate) fn expanded_size(statement: &Statement, input: &str, input_size: u64) -> u64 {
    let outermost = Scope { named: HashMap::from([(input.to_lowercase(), input_size)]), ..Scope::default() };
    let mut counter = Counter { scopes: vec![outermost], largest: 0 };
    let ControlFlow::Continue(()) = statement.visit(&mut counter);
    counter.largest
}

struct Counter {
    /// The queries around the node that is being visited, innermost last.
    scopes: Vec<Scope>,
    largest: u64,
}

#[derive(Default)]
struct Scope {
    size: u64,
    /// The sizes of its CTEs so far.
    named: HashMap<String, u64>,
    /// The names of its CTEs that are not visited yet, in reverse order. They are visited before the rest of the query.
    pending_ctes: Vec<String>,
}

impl Counter {
    fn add(&mut self, size: u64) -> ControlFlow<std::convert::Infallible> {
        if let Some(scope) = self.scopes.last_mut() {
            scope.size = scope.size.saturating_add(size);
        }
        ControlFlow::Continue(())
    }
}

impl Visitor for Counter {
    type Break = std::convert::Infallible;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Self::Break> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        let pending_ctes = ctes.rev().map(|cte| cte.alias.name.value.to_lowercase()).collect();
        self.scopes.push(Scope { pending_ctes, ..Scope::default() });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Self::Break> {
        let size = self.scopes.pop().map_or(0, |scope| scope.size);
        self.largest = self.largest.max(size);
        if let Some(outer) = self.scopes.last_mut()
            && let Some(name) = outer.pending_ctes.pop()
        {
            outer.named.insert(name, size);
            return ControlFlow::Continue(());
        }
        self.add(size)
    }

    fn pre_visit_select(&mut self, _: &Select) -> ControlFlow<Self::Break> {
        self.add(1)
    }

    fn pre_visit_relation(&mut self, table: &ObjectName) -> ControlFlow<Self::Break> {
        let name = table.0.last().and_then(|part| part.as_ident()).map(|name| name.value.to_lowercase());
        let size = name.and_then(|name| self.scopes.iter().rev().find_map(|scope| scope.named.get(&name).copied()));
        self.add(size.unwrap_or(1))
    }
}
