//! Evaluates a long chain such as `a + b - c + ...` as one call. DataFusion's planning time is cubic in the depth of
//! nested calls, and regrouping the terms would change where a sum rounds or overflows.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::format::DEFAULT_CAST_OPTIONS;
use datafusion::common::{ScalarValue, plan_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::{NAMES, evaluate, types};

pub(super) fn function() -> ScalarUDF {
    Chain(Signature::variadic_any(Volatility::Immutable)).into()
}

/// Takes the operators as text, with spaces between them, and then the terms.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Chain(Signature);

fn operators(listed: Option<&ScalarValue>) -> Result<Vec<Operator>> {
    let named = |sign: &str| NAMES.into_iter().map(|(operator, _)| operator).find(|it| it.to_string() == sign);
    let operators = listed.and_then(|listed| listed.try_as_str()??.split(' ').map(named).collect());
    operators.ok_or_else(|| plan_datafusion_err!("a chain starts with its operators"))
}

/// The operand types and the result field of one step of the chain.
fn step(operator: Operator, left: &FieldRef, right: &FieldRef) -> Result<([DataType; 2], FieldRef)> {
    let operands = types::operands(operator, &[left.data_type().clone(), right.data_type().clone()])?;
    let result = Field::new("", types::result(operator, &operands)?, true);
    Ok((operands, Arc::new(result)))
}

impl ScalarUDFImpl for Chain {
    fn name(&self) -> &str {
        "arithmetic_chain"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Err(plan_datafusion_err!("a chain's type depends on its operators"))
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let mut terms = call.arg_fields.iter().skip(1);
        let first = terms.next().ok_or_else(|| plan_datafusion_err!("a chain has terms"))?.clone();
        let mut steps = operators(call.scalar_arguments[0])?.into_iter().zip(terms);
        steps.try_fold(first, |left, (operator, right)| Ok(step(operator, &left, right)?.1))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let listed = if let ColumnarValue::Scalar(listed) = &call.args[0] { Some(listed) } else { None };
        let mut value = call.args[1].clone();
        let mut field = call.arg_fields[1].clone();
        for (operator, (term, term_field)) in
            operators(listed)?.into_iter().zip(call.args.iter().zip(&call.arg_fields).skip(2))
        {
            let ([left, right], return_field) = step(operator, &field, term_field)?;
            let strictly = Some(&DEFAULT_CAST_OPTIONS);
            let one = ScalarFunctionArgs {
                args: vec![value.cast_to(&left, strictly)?, term.cast_to(&right, strictly)?],
                arg_fields: vec![field, term_field.clone()],
                number_rows: call.number_rows,
                return_field,
                config_options: call.config_options.clone(),
            };
            value = evaluate::invoke(operator, &one)?;
            field = one.return_field;
        }
        Ok(value)
    }
}
