//! The accumulators behind an exact `sum` or `avg`: a count, and a sum in 128 bits. No number of 64-bit integers can
//! overflow that, so whether a result fits does not depend on the order of the rows.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Float64Array, UInt64Array};
use datafusion::arrow::compute::{cast, cast_with_options};
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, Decimal128Type, FieldRef, Int64Type, UInt64Type, i256};
use datafusion::common::format::DEFAULT_CAST_OPTIONS;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use crate::type_names::type_name;

/// The type in which a 128-bit sum passes from the partial aggregate to the final one.
const WIDE: DataType = Decimal128(DECIMAL128_MAX_PRECISION, 0);

pub(super) fn state_types(is_distinct: bool) -> Vec<(&'static str, DataType)> {
    match is_distinct {
        true => vec![("values", DataType::new_list(WIDE, true))],
        false => vec![("sum", WIDE), ("count", UInt64)],
    }
}

fn wide(values: Vec<i128>) -> ArrayRef {
    Arc::new(Decimal128Array::from(values).with_data_type(WIDE))
}

/// Calls `add` with each row that is not NULL, and its value without the decimal point.
fn for_each(values: &ArrayRef, mut add: impl FnMut(usize, i128)) -> Result<()> {
    fn visit<T: Copy + Into<i128>>(numbers: &[T], array: &dyn Array, add: &mut impl FnMut(usize, i128)) {
        match array.nulls() {
            Some(nulls) => nulls.valid_indices().for_each(|row| add(row, numbers[row].into())),
            None => numbers.iter().enumerate().for_each(|(row, &number)| add(row, number.into())),
        }
    }
    match values.data_type() {
        Decimal128(..) => visit(values.as_primitive::<Decimal128Type>().values(), values, &mut add),
        UInt64 => visit(values.as_primitive::<UInt64Type>().values(), values, &mut add),
        _ => visit(cast(values, &Int64)?.as_primitive::<Int64Type>().values(), values, &mut add),
    }
    Ok(())
}

/// Turns a sum and a count into the aggregate's result.
#[derive(Debug)]
pub(super) struct Finalizer {
    pub(super) is_average: bool,
    pub(super) argument: FieldRef,
    pub(super) result: DataType,
}

impl Finalizer {
    fn of(&self, sums: &[i128], counts: &[u64]) -> Result<ArrayRef> {
        let groups = sums.iter().zip(counts).map(|(&sum, &count)| (count > 0).then_some((sum, count)));
        if self.result == Float64 {
            return Ok(Arc::new(
                groups.map(|it| it.map(|(sum, count)| sum as f64 / count as f64)).collect::<Float64Array>(),
            ));
        }
        let values = groups.map(|group| group.map(|(sum, count)| self.unscaled(sum, count)).transpose());
        let values = values.collect::<Result<Decimal128Array>>()?;
        let narrowed = match &self.result {
            Decimal128(digits, _) => {
                let values = values.with_data_type(self.result.clone());
                values.validate_decimal_precision(*digits).map(|()| Arc::new(values) as ArrayRef)
            }
            UInt64 => cast_with_options(&values.with_data_type(WIDE), &UInt64, &DEFAULT_CAST_OPTIONS),
            to => cast_with_options(&values.with_data_type(WIDE), &Int64, &DEFAULT_CAST_OPTIONS)
                .and_then(|it| cast(&it, to)),
        };
        narrowed.map_err(|_| self.overflow())
    }

    /// An average is rounded half away from zero.
    fn unscaled(&self, sum: i128, count: u64) -> Result<i128> {
        if !self.is_average {
            return Ok(sum);
        }
        let places = match (self.argument.data_type(), &self.result) {
            (Decimal128(_, from), Decimal128(_, to)) => to.abs_diff(*from),
            _ => 0,
        };
        let scaled = i256::from_i128(sum) * i256::from_i128(10i128.pow(places.into()));
        let count = i128::from(count);
        let half = i256::from_i128(count / 2 * sum.signum());
        ((scaled + half) / i256::from_i128(count)).to_i128().ok_or_else(|| self.overflow())
    }

    fn overflow(&self) -> DataFusionError {
        let function = if self.is_average { "average" } else { "sum" };
        let name = self.argument.name();
        let advice = if self.result.is_integer() { "decimal(38)" } else { "double" };
        let result = type_name(&self.result);
        exec_datafusion_err!("overflow: the {function} of `{name}` does not fit {result}; cast it to {advice} first")
    }
}

/// The accumulator for GROUP BY.
pub(super) struct GroupTotals {
    finalizer: Finalizer,
    sums: Vec<i128>,
    counts: Vec<u64>,
}

impl GroupTotals {
    pub(super) fn new(finalizer: Finalizer) -> Self {
        Self { finalizer, sums: Vec::new(), counts: Vec::new() }
    }

    /// `count` gives the number of input rows that each row of `values` represents.
    fn add(&mut self, values: &ArrayRef, groups: &[usize], total: usize, count: impl Fn(usize) -> u64) -> Result<()> {
        self.sums.resize(total, 0);
        self.counts.resize(total, 0);
        let mut overflowed = false;
        for_each(values, |row, value| {
            let (sum, overflows) = self.sums[groups[row]].overflowing_add(value);
            self.sums[groups[row]] = sum;
            overflowed |= overflows;
            self.counts[groups[row]] += count(row);
        })?;
        if overflowed { Err(self.finalizer.overflow()) } else { Ok(()) }
    }
}

/// Sets the rows that fail the aggregate's FILTER to NULL.
fn filtered(values: &ArrayRef, filter: Option<&BooleanArray>) -> Result<ArrayRef> {
    let Some(filter) = filter else { return Ok(values.clone()) };
    let fails: BooleanArray = filter.iter().map(|passes| Some(passes != Some(true))).collect();
    Ok(datafusion::arrow::compute::nullif(values, &fails)?)
}

impl GroupsAccumulator for GroupTotals {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        self.add(&filtered(&values[0], filter)?, groups, total, |_| 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        let counts = states[1].as_primitive::<UInt64Type>().values();
        self.add(&states[0], groups, total, |row| counts[row])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        self.finalizer.of(&emit.take_needed(&mut self.sums), &emit.take_needed(&mut self.counts))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![
            wide(emit.take_needed(&mut self.sums)),
            Arc::new(UInt64Array::from(emit.take_needed(&mut self.counts))),
        ])
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let mut sums = vec![0; values[0].len()];
        let mut counts = vec![0; values[0].len()];
        for_each(&filtered(&values[0], filter)?, |row, value| (sums[row], counts[row]) = (value, 1))?;
        Ok(vec![wide(sums), Arc::new(UInt64Array::from(counts))])
    }

    fn size(&self) -> usize {
        self.sums.capacity() * size_of::<i128>() + self.counts.capacity() * size_of::<u64>()
    }
}

/// The accumulator for a whole table, a window, or one group under DISTINCT.
#[derive(Debug)]
pub(super) struct Total {
    finalizer: Finalizer,
    sum: i128,
    count: u64,
    /// Under DISTINCT, how often each value occurs in the window.
    seen: Option<HashMap<i128, u64>>,
}

impl Total {
    pub(super) fn new(finalizer: Finalizer, is_distinct: bool) -> Self {
        Self { finalizer, sum: 0, count: 0, seen: is_distinct.then(HashMap::new) }
    }

    /// Adds the values if `sign` is 1, and takes them out again if it is -1.
    fn change(&mut self, values: &ArrayRef, sign: i8) -> Result<()> {
        let mut sum = Some(self.sum);
        for_each(values, |_, value| {
            if self.seen.as_mut().is_none_or(|seen| update_distinct(seen, value, sign)) {
                sum = sum.and_then(|sum| if sign > 0 { sum.checked_add(value) } else { sum.checked_sub(value) });
                self.count = self.count.saturating_add_signed(sign.into());
            }
        })?;
        self.sum = sum.ok_or_else(|| self.finalizer.overflow())?;
        Ok(())
    }
}

/// Updates a value's count. Returns whether the value has just entered or left the set of distinct values.
fn update_distinct(seen: &mut HashMap<i128, u64>, value: i128, sign: i8) -> bool {
    let times = seen.entry(value).or_default();
    *times = times.saturating_add_signed(sign.into());
    match *times {
        0 => seen.remove(&value).is_some(),
        times => times == 1 && sign > 0,
    }
}

impl Accumulator for Total {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.change(&values[0], 1)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.change(&values[0], -1)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        if self.seen.is_some() {
            return states[0].as_list::<i32>().iter().flatten().try_for_each(|values| self.change(&values, 1));
        }
        let count = self.count + states[1].as_primitive::<UInt64Type>().iter().flatten().sum::<u64>();
        self.change(&states[0], 1)?;
        self.count = count;
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(match &self.seen {
            Some(seen) => {
                vec![SingleRowListArrayBuilder::new(wide(seen.keys().copied().collect())).build_list_scalar()]
            }
            None => vec![ScalarValue::Decimal128(Some(self.sum), DECIMAL128_MAX_PRECISION, 0), self.count.into()],
        })
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.finalizer.of(&[self.sum], &[self.count])?, 0)
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.seen.as_ref().map_or(0, |seen| seen.capacity() * size_of::<(i128, u64)>())
    }
}
