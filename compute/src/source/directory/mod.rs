//! A table that is the files at some paths of the cluster.

pub(crate) mod listing;
mod transactions;
