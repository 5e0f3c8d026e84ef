//! Jobs on `dfs`: a scheduler that turns a spec into stages and tasks, and workers that run them beside the data.
//!
//! Both are plain clients of the filesystem, so no job can take storage down. DataFusion runs the operators inside
//! a task. This crate owns what lies around them: splits, placement, shuffle, cache, retries and commit.

mod command;
mod fault;
mod formats;
mod messages;
mod plan;
mod rows;
mod scheduler;
mod shuffle;
mod splits;
mod sql;
mod views;
mod worker;
mod workspace;

pub use formats::as_text;
pub use scheduler::{Scheduler, SchedulerConfig};
pub use sql::tables_named_in;
pub use worker::{Worker, WorkerConfig};
