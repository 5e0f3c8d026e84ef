//! The filesystem calls of clients, whichever protocol they come by.

mod append_truncate_concat;
pub(super) mod browsing;
mod changes;
mod flushes;
pub(super) mod locations;
mod queries;
mod waits;
mod writes;

use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::Notify;

use super::edit_pipeline::EditPipeline;
use super::leadership::Leadership;
use super::tokens::TokenService;
use crate::config::Config;
use crate::state::State;

pub(crate) struct ClientService {
    config: Arc<Config>,
    state: Arc<RwLock<State>>,
    leadership: Arc<Leadership>,
    edits: Arc<EditPipeline>,
    tokens: Arc<TokenService>,
    /// Notified after each heartbeat and block report.
    datanode_updates: Arc<Notify>,
}

impl ClientService {
    pub(super) fn new(
        config: Arc<Config>,
        state: Arc<RwLock<State>>,
        leadership: Arc<Leadership>,
        edits: Arc<EditPipeline>,
        tokens: Arc<TokenService>,
        datanode_updates: Arc<Notify>,
    ) -> Self {
        Self { config, state, leadership, edits, tokens, datanode_updates }
    }
}
