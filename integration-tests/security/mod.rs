//! Who may use a cluster: without a secret, with `--secret-file`, and over TLS.

mod accounts;
mod block_tokens;
mod commands;
mod data_port;
mod hadoop;
mod jobs;
mod leaks;
mod routes;
mod tls;
mod tokens;
