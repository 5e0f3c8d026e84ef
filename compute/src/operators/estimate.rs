//! Cardinality estimates. A wrong estimate can make a plan slower, but never incorrect or too large for memory.
//!
//! Only table sizes are known. Each predicate is assumed to have a fixed selectivity, and each join to match every row
//! of its larger table with one of the smaller, as a foreign key does.

use datafusion::arrow::datatypes::Schema;
use datafusion::common::JoinType;

const TEXT_BYTES: usize = 32;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Estimate {
    /// The row count before any predicate.
    unfiltered: f64,
    /// The fraction of those rows that the predicates keep.
    pub(crate) selectivity: f64,
}

impl Estimate {
    pub(crate) const fn all(rows: f64) -> Self {
        Self { unfiltered: rows, selectivity: 1.0 }
    }

    pub(crate) fn rows(self) -> f64 {
        (self.unfiltered * self.selectivity).max(1.0)
    }

    pub(crate) fn bytes(self, schema: &Schema) -> f64 {
        let widths = schema.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(TEXT_BYTES));
        self.rows() * widths.sum::<usize>() as f64
    }

    pub(crate) fn join(self, right: Self, kind: JoinType) -> Self {
        let unfiltered = self.unfiltered.max(right.unfiltered);
        match kind {
            JoinType::Inner => Self { unfiltered, selectivity: self.selectivity * right.selectivity },
            JoinType::Left => Self { unfiltered, ..self },
            JoinType::Full => Self::all(unfiltered),
            JoinType::LeftSemi => self.filtered(right.selectivity),
            JoinType::LeftAnti | JoinType::LeftMark => self,
            JoinType::Right | JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => {
                right.join(self, kind.swap())
            }
        }
    }

    pub(super) fn filtered(self, selectivity: f64) -> Self {
        Self { selectivity: self.selectivity * selectivity, ..self }
    }

    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { unfiltered: self.unfiltered * factor, ..self }
    }
}
