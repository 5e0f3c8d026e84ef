//! `+`, `-`, `*`, `/`, `%` and the shifts, which return the exact value or fail on overflow. DataFusion's own wrap
//! around, truncate a quotient to four places, and round a double that is combined with a decimal.
//!
//! An operator is planned as a function, so that its type follows from its operands' wherever DataFusion asks for it.

mod chain;
mod evaluate;
mod types;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, binary_expr,
};

pub(super) use self::evaluate::negate;

const NAMES: [(Operator, &str); 7] = [
    (Operator::Plus, "add"),
    (Operator::Minus, "subtract"),
    (Operator::Multiply, "multiply"),
    (Operator::Divide, "divide"),
    (Operator::Modulo, "remainder"),
    (Operator::BitwiseShiftLeft, "shift_left"),
    (Operator::BitwiseShiftRight, "shift_right"),
];

pub(super) fn all() -> impl Iterator<Item = ScalarUDF> {
    NAMES
        .into_iter()
        .filter_map(|(operator, _)| Arithmetic::of(operator))
        .map(ScalarUDF::from)
        .chain([chain::function()])
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(in crate::sql) struct Arithmetic {
    operator: Operator,
    name: &'static str,
    signature: Signature,
}

impl Arithmetic {
    fn of(operator: Operator) -> Option<Self> {
        let (_, name) = NAMES.into_iter().find(|(known, _)| *known == operator)?;
        Some(Self { operator, name, signature: Signature::user_defined(Volatility::Immutable) })
    }

    pub(in crate::sql) fn call(operator: Operator, left: Expr, right: Expr) -> Expr {
        match Self::of(operator) {
            Some(function) => Arc::new(ScalarUDF::from(function)).call(vec![left, right]),
            None => binary_expr(left, operator, right),
        }
    }
}

impl ScalarUDFImpl for Arithmetic {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types::operands(self.operator, given)?.into())
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        types::result(self.operator, &types::operands(self.operator, given)?)
    }

    /// NULL in gives NULL out, which lets the optimiser turn outer joins into inner ones.
    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        evaluate::invoke(self.operator, &call)
    }
}
