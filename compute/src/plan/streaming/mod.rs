//! Hadoop Streaming's shuffle and output lines, for rows that are a key and a value.

mod key_fields;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use dfs_job_spec::Streaming;
use serde::{Deserialize, Serialize};

use self::key_fields::{KeyFields, hash_bytes};
use super::shuffle_step::ShuffleNode;
use crate::command::as_bytes;
use crate::error::{Result, fatal};

pub(super) fn check(streaming: &Streaming) -> Result<()> {
    let Streaming { map, reduce, key_separator, output_separator, .. } = streaming;
    let cutting = [&map.output, &reduce.output, key_separator];
    let mut all = cutting.into_iter().chain([&map.input, &reduce.input, output_separator]);
    if cutting.iter().any(|separator| separator.is_empty()) || all.any(|separator| separator.contains(['\n', '\r'])) {
        return Err(fatal!("a separator cannot hold a line break, and one that cuts lines cannot be empty"));
    }
    Ok(())
}

/// Partitions and sorts keys as Hadoop would.
pub(super) fn shuffle(streaming: &Streaming, input: LogicalPlan) -> Result<ShuffleNode> {
    let [key, _] = pair(&input)?;
    let fields = |options: &Option<String>| {
        options.as_ref().map(|options| KeyFields::parse(options, &streaming.key_separator)).transpose()
    };
    let partition = Operation::Hash(fields(&streaming.partition)?).call(vec![key.clone()]);
    let by = fields(&streaming.sort)?.map_or(key.clone(), |fields| Operation::Rank(fields).call(vec![key]));
    Ok(ShuffleNode { by: vec![by], sort: Vec::new(), partition: Some(partition), input })
}

/// Makes each row one line again. A NULL value leaves out the separator.
pub(super) fn rejoin(input: LogicalPlan, separator: &str, as_type: DataType) -> Result<LogicalPlan> {
    let line = Operation::Join(separator.to_owned()).call(pair(&input)?.into());
    Ok(LogicalPlanBuilder::from(input).project([datafusion::prelude::cast(line, as_type).alias("line")])?.build()?)
}

fn pair(plan: &LogicalPlan) -> Result<[Expr; 2]> {
    let columns: Vec<Expr> = plan.schema().columns().into_iter().map(Expr::Column).collect();
    columns.try_into().map_err(|all: Vec<_>| fatal!("rows must be a key and a value, not {} columns", all.len()))
}

/// An internal function that SQL cannot call. It is serialized inside the plan.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct PairFunction {
    operation: Operation,
    #[serde(skip, default = "any_arguments")]
    signature: Signature,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Operation {
    Hash(Option<KeyFields>),
    Rank(KeyFields),
    Join(String),
}

impl Operation {
    fn call(self, arguments: Vec<Expr>) -> Expr {
        ScalarUDF::from(PairFunction { operation: self, signature: any_arguments() }).call(arguments)
    }
}

fn any_arguments() -> Signature {
    Signature::variadic_any(Volatility::Immutable)
}

impl ScalarUDFImpl for PairFunction {
    fn name(&self) -> &str {
        match self.operation {
            Operation::Hash(_) => "streaming_hash",
            Operation::Rank(_) => "streaming_rank",
            Operation::Join(_) => "join_key_and_value",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(if matches!(self.operation, Operation::Hash(_)) { DataType::Int64 } else { DataType::BinaryView })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let columns = ColumnarValue::values_to_arrays(&call.args)?;
        Ok(ColumnarValue::Array(match &self.operation {
            Operation::Hash(fields) => Arc::new(hashes(&columns[0], fields.as_ref())?),
            Operation::Rank(fields) => build(as_bytes(&columns[0])?.iter(), |key, rank| {
                fields.rank(key.unwrap_or_default(), rank);
            }),
            Operation::Join(separator) => join(&as_bytes(&columns[0])?, separator, &as_bytes(&columns[1])?),
        }))
    }
}

fn hashes(keys: &ArrayRef, fields: Option<&KeyFields>) -> Result<Int64Array> {
    let masked = |hash: i32| i64::from(hash & i32::MAX);
    if fields.is_none() && keys.data_type().is_integer() {
        // Hadoop's hash of a number is its low 32 bits.
        return Ok(cast(keys, &DataType::Int64)?.as_primitive::<Int64Type>().unary(|number| masked(number as i32)));
    }
    let hash = |key: &[u8]| masked(fields.map_or_else(|| hash_bytes(1, key), |fields| fields.hash(key)));
    Ok(as_bytes(keys)?.iter().map(|key| key.map(hash)).collect())
}

fn join(keys: &BinaryViewArray, separator: &str, values: &BinaryViewArray) -> ArrayRef {
    build(keys.iter().zip(values), |(key, value), line| {
        line.extend(key.unwrap_or_default());
        if let Some(value) = value {
            line.extend(separator.as_bytes());
            line.extend(value);
        }
    })
}

fn build<T>(rows: impl ExactSizeIterator<Item = T>, write: impl Fn(T, &mut Vec<u8>)) -> ArrayRef {
    let mut column = BinaryViewBuilder::with_capacity(rows.len());
    let mut value = Vec::new();
    for row in rows {
        value.clear();
        write(row, &mut value);
        column.append_value(&value);
    }
    Arc::new(column.finish())
}
