//! An aggregate over a sliding frame that never subtracts. Subtracting a floating-point number does not undo adding it:
//! one NaN, or one huge value, would spoil every frame after it has left.
//!
//! It uses the two-stack queue algorithm, so each row is merged a fixed number of times, however wide the frame is.

use datafusion::arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

type State = Vec<ScalarValue>;

#[derive(Debug)]
pub(super) struct Sliding {
    aggregate: AggregateFunctionExpr,
    /// The stack of older rows, the oldest on top. Each entry aggregates its row and all those below it.
    older: Vec<State>,
    /// The rows added since `older` was filled. `newer_state` aggregates them.
    newer: Vec<Vec<ArrayRef>>,
    newer_state: Option<State>,
}

impl Sliding {
    pub(super) fn new(aggregate: AggregateFunctionExpr) -> Self {
        Self { aggregate, older: Vec::new(), newer: Vec::new(), newer_state: None }
    }

    fn merged<'a>(&self, states: impl IntoIterator<Item = &'a State>) -> Result<Box<dyn Accumulator>> {
        let mut all = self.aggregate.create_accumulator()?;
        for state in states {
            all.merge_batch(&state.iter().map(ScalarValue::to_array).collect::<Result<Vec<_>>>()?)?;
        }
        Ok(all)
    }

    fn extended(&self, state: Option<&State>, rows: &[ArrayRef]) -> Result<State> {
        let mut all = self.merged(state)?;
        all.update_batch(rows)?;
        all.state()
    }

    fn refill_older(&mut self) -> Result<()> {
        self.newer_state = None;
        while let Some(rows) = self.newer.pop() {
            for row in (0..rows[0].len()).rev() {
                let row: Vec<_> = rows.iter().map(|column| column.slice(row, 1)).collect();
                self.older.push(self.extended(self.older.last(), &row)?);
            }
        }
        Ok(())
    }

    fn whole(&self) -> Result<Box<dyn Accumulator>> {
        self.merged(self.older.last().into_iter().chain(&self.newer_state))
    }
}

impl Accumulator for Sliding {
    fn update_batch(&mut self, rows: &[ArrayRef]) -> Result<()> {
        self.newer_state = Some(self.extended(self.newer_state.as_ref(), rows)?);
        self.newer.push(rows.to_vec());
        Ok(())
    }

    fn retract_batch(&mut self, rows: &[ArrayRef]) -> Result<()> {
        for _ in 0..rows[0].len() {
            if self.older.is_empty() {
                self.refill_older()?;
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.whole()?.evaluate()
    }

    fn state(&mut self) -> Result<State> {
        self.whole()?.state()
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        datafusion::common::internal_err!("the frames of a window are never merged")
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.older.iter().map(ScalarValue::size_of_vec).sum::<usize>()
    }
}
