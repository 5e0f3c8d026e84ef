//! A stream of batches, in the form that DataFusion's operators pass to each other.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{Stream, TryStreamExt};

pub(crate) fn rows<E: Into<DataFusionError> + 'static>(
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'static,
) -> SendableRecordBatchStream {
    Box::pin(RecordBatchStreamAdapter::new(schema, batches.err_into()))
}
