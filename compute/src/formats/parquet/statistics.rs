//! The row group statistics in a footer that are safe to prune by.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Column as ColumnName, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningStatistics;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::RowGroupMetaData;

use super::footer::Footer;
use crate::formats::column::{Column, Origin};

pub(super) struct RowGroups<'a> {
    pub(super) footer: &'a Footer,
    /// The source's columns. `positions` has the index of each in the file.
    pub(super) columns: &'a [Column],
    pub(super) positions: &'a [Option<usize>],
}

impl RowGroups<'_> {
    fn groups(&self) -> &[RowGroupMetaData] {
        self.footer.groups()
    }

    /// A column's statistics, and its type in the source. `None` if `columns` declares another type than the file's,
    /// which may sort differently. Widening keeps the order.
    fn statistics(&self, name: &ColumnName) -> Option<(StatisticsConverter<'_>, &DataType)> {
        let index = self.columns.iter().position(|column| column.name == name.name)?;
        let column = &self.columns[index];
        let position = self.positions[index]?;
        let metadata = &self.footer.metadata;
        let field = &self.footer.fields()[position];
        let is_converted = column.origin == Origin::Spec && *field.data_type() != column.data_type;
        if is_converted || field.data_type().is_nested() || !self.footer.leaves[position].first()?.is_plain() {
            return None;
        }
        let statistics = StatisticsConverter::try_new(field.name(), metadata.schema(), metadata.parquet_schema());
        let orders = metadata.metadata().file_metadata().column_orders().map(Vec::as_slice);
        Some((statistics.ok()?.with_missing_null_counts_as_zero(false).with_column_orders(orders), &column.data_type))
    }

    /// A column's statistics, if their minimum and maximum really bound all its values.
    fn bounds(&self, name: &ColumnName) -> Option<(StatisticsConverter<'_>, &DataType)> {
        let (statistics, data_type) = self.statistics(name)?;
        let leaf = statistics.parquet_column_index()?;
        // Old writers compared text as signed bytes.
        let mut stated = self.groups().iter().filter_map(|group| group.column(leaf).statistics());
        let old = stated.any(|stated| stated.is_min_max_deprecated() && stated.min_bytes_opt().is_some());
        // Bounds leave out NaN, which SQL sorts beyond every number.
        let may_hold_nan = statistics.arrow_field().data_type().is_floating()
            && statistics.row_group_nan_counts(self.groups()).ok()?.iter().any(|count| count != Some(0));
        (!old && !may_hold_nan).then_some((statistics, data_type))
    }
}

impl PruningStatistics for RowGroups<'_> {
    fn min_values(&self, name: &ColumnName) -> Option<ArrayRef> {
        let (statistics, data_type) = self.bounds(name)?;
        cast(&statistics.row_group_mins(self.groups()).ok()?, data_type).ok()
    }

    fn max_values(&self, name: &ColumnName) -> Option<ArrayRef> {
        let (statistics, data_type) = self.bounds(name)?;
        cast(&statistics.row_group_maxes(self.groups()).ok()?, data_type).ok()
    }

    fn num_containers(&self) -> usize {
        self.groups().len()
    }

    fn null_counts(&self, name: &ColumnName) -> Option<ArrayRef> {
        Some(Arc::new(self.statistics(name)?.0.row_group_null_counts(self.groups()).ok()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        let counts = self.groups().iter().map(|group| group.num_rows() as u64);
        Some(Arc::new(UInt64Array::from_iter_values(counts)))
    }

    fn contained(&self, _: &ColumnName, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
