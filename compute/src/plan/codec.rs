//! Ships a stage's plan from the scheduler to the workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::{internal_datafusion_err, internal_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::filter::FilterExec;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};

use super::exchange::Plan;
use super::input::{Input, InputExec};
use super::joins::{Wish, choose_methods, keep_probe_order};
use super::narrow::narrow;
use super::shortcuts::take_shortcuts;
use super::streaming::PairFunction;
use crate::command::{CommandExec, Shipped};
use crate::messages::Fetch;
use crate::sql;

pub(crate) fn encode(plan: &Plan) -> Result<String> {
    Ok(hex::encode(physical_plan_to_bytes_with_extension_codec(plan.clone(), &Codec)?))
}

/// Gives a plan that is ready to run. `grant` is asked for the memory of each hash table of shuffled rows.
pub(crate) fn decode(text: &str, fetches: &BTreeMap<usize, Fetch>, grant: impl FnMut(Wish) -> bool) -> Result<Plan> {
    let bytes = hex::decode(text).map_err(|error| internal_datafusion_err!("{error}"))?;
    let plan = physical_plan_from_bytes_with_extension_codec(&bytes, sql::functions_by_name(), &Codec)?;
    let plan = narrow(plan, |filter: &FilterExec| filter.projection().is_none())?;
    take_shortcuts(keep_probe_order(choose_methods(plan, fetches, grant)?)?)
}

/// Our own operators, in JSON. Each has one input.
#[derive(Serialize, Deserialize)]
enum Operator {
    Input(Input),
    Command(Shipped),
}

#[derive(Debug)]
struct Codec;

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match (serde_json::from_slice(bytes), inputs) {
            (Ok(Operator::Input(input)), [shape]) => Ok(Arc::new(InputExec::shaped(input, shape.clone()))),
            (Ok(Operator::Command(command)), [input]) => command.over(input.clone()),
            _ => internal_err!("the plan has an operator that this worker does not know"),
        }
    }

    fn try_encode(&self, node: Plan, bytes: &mut Vec<u8>, _: &dyn PhysicalProtoConverterExtension) -> Result<()> {
        if let Some(leaf) = node.downcast_ref::<InputExec>() {
            write(bytes, &Operator::Input(leaf.input.clone()))
        } else if let Some(command) = node.downcast_ref::<CommandExec>() {
            write(bytes, &Operator::Command(command.ship()))
        } else {
            internal_err!("cannot ship {}", node.name())
        }
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        match serde_json::from_slice::<PairFunction>(bytes) {
            Ok(function) => Ok(Arc::new(function.into())),
            Err(_) => internal_err!("this worker does not know the function {name}"),
        }
    }

    /// Any other function is found by its name.
    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        function.inner().downcast_ref::<PairFunction>().map_or(Ok(()), |function| write(bytes, function))
    }
}

fn write(bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer(bytes, value).map_err(|error| internal_datafusion_err!("{error}"))
}
