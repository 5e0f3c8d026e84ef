//! Jobs as users see them: the spec that they submit, and the reports that they get back.

mod commands;
mod data;
mod report;
mod schema;
mod schema_types;
mod short_forms;
mod spec;
mod spec_file;
mod suggestion;

pub use commands::*;
pub use data::*;
pub use report::{
    AttemptReport, AttemptState, Counters, Explanation, JobId, JobReport, JobState, Locality, SplitPiece, SplitPlan,
    StagePlan, StageReport, WorkerReport,
};
pub use schema::spec_schema;
pub use spec::*;
pub use spec_file::{MAX_SPEC_BYTES, QueryPosition, amend, document, parse_specs, to_yaml};
pub use suggestion::suggestion;

/// Starts the name of the directory that holds a spec's local files while it is submitted.
pub const UPLOAD_DIR_PREFIX: &str = ".dfs-upload-";
/// Starts the name of the private directory through which `dfs sql` gets its rows.
pub const QUERY_DIR_PREFIX: &str = ".dfs-sql-";
