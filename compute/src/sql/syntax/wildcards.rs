//! `EXCLUDE`, `EXCEPT` and `REPLACE` after a `*`.

use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, Expr, Ident, ObjectName, ObjectNamePart, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};

use super::call;

/// The columns that the clauses after a `*` name.
pub(in crate::sql) fn listed_names(item: &mut SelectItem) -> Vec<&mut Ident> {
    let (SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options)) = item else { return Vec::new() };
    let WildcardAdditionalOptions { opt_exclude, opt_except, opt_replace, .. } = options;
    let excluded = opt_exclude.iter_mut().flat_map(|exclude| match exclude {
        ExcludeSelectItem::Single(name) => std::slice::from_mut(name),
        ExcludeSelectItem::Multiple(names) => names,
    });
    let excluded = excluded.filter_map(|name| match name.0.last_mut()? {
        ObjectNamePart::Identifier(column) => Some(column),
        ObjectNamePart::Function(_) => None,
    });
    let excepted =
        opt_except.iter_mut().flat_map(|it| it.additional_elements.iter_mut().chain([&mut it.first_element]));
    let replaced = opt_replace.iter_mut().flat_map(|it| &mut it.items).map(|it| &mut it.column_name);
    excluded.chain(excepted).chain(replaced).collect()
}

/// The names, perhaps qualified, of the columns that EXCLUDE and EXCEPT leave out.
pub(super) fn left_out(options: &WildcardAdditionalOptions) -> Vec<Vec<Ident>> {
    let excluded = options.opt_exclude.iter().flat_map(|exclude| match exclude {
        ExcludeSelectItem::Single(name) => std::slice::from_ref(name),
        ExcludeSelectItem::Multiple(names) => names,
    });
    let excepted = options.opt_except.iter().flat_map(|it| it.additional_elements.iter().chain([&it.first_element]));
    excluded.map(parts).chain(excepted.map(|name| vec![name.clone()])).collect()
}

fn parts(name: &ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(ObjectNamePart::as_ident).cloned().collect()
}

/// Makes each REPLACE refer to its column, so that an unknown column is an error. DataFusion would ignore it.
pub(super) fn check_replacements(item: &mut SelectItem) {
    let (table, options) = match item {
        SelectItem::Wildcard(options) => (Vec::new(), options),
        SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
            (parts(table), options)
        }
        _ => return,
    };
    for replacement in options.opt_replace.iter_mut().flat_map(|it| &mut it.items) {
        let column = match table.is_empty() {
            true => Expr::Identifier(replacement.column_name.clone()),
            false => Expr::CompoundIdentifier(table.iter().chain([&replacement.column_name]).cloned().collect()),
        };
        replacement.expr = call("labelled", vec![replacement.expr.clone(), column]);
    }
}
