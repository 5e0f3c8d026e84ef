//! Infers the layout of CSV files. The planner samples the start of each file, and decides its dialect and header. An
//! ambiguous file is an error that names the option to set.

mod detect;
mod header;
mod names;
mod sample;

pub(super) use names::HeaderMatcher;
pub(super) use sample::CsvSample;
