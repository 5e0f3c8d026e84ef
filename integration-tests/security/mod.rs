//! Clusters with `--secret-file` and TLS.

mod block_tokens;
mod commands;
mod data_port;
mod hadoop;
mod jobs;
mod leaks;
mod routes;
mod tls;
mod tokens;
