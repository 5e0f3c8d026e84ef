//! Decides the edits that will share one commit. Each sees those before it, in an overlay, so the namespace that readers
//! see holds nothing that is not committed.

use dfs_types::{RequestId, Result};

use super::editor::Editor;
use super::{execute, freeing};
use crate::namespace::{Edit, Mutation, Namespace, Outcome, Transaction};

pub(crate) struct Batch {
    applied: Namespace,
    /// `applied`, with the mutations of `accepted`.
    overlay: Namespace,
    /// The time and the mutations of each accepted edit.
    accepted: Vec<(u64, Vec<Mutation>)>,
}

impl Batch {
    pub(crate) fn new(applied: &Namespace) -> Self {
        Self { applied: applied.clone(), overlay: applied.overlay(), accepted: Vec::new() }
    }

    pub(crate) fn cached_outcome(&self, request: RequestId) -> Option<Outcome> {
        self.applied.retry_cache().get(request).cloned()
    }

    /// Accepts or refuses an edit whose request is neither in the retry cache nor in this batch.
    pub(crate) fn decide(&mut self, Edit { request, user, at, change }: Edit) -> Result<(Outcome, Transaction)> {
        if !change.is_idempotent() {
            self.applied.retry_cache().check_is_new(request)?;
        }
        let mut editor = Editor::new(&mut self.overlay, &user, at);
        let outcome = match execute(&mut editor, change) {
            Ok(outcome) => outcome,
            Err(refusal) => {
                // Only a rule of several steps, such as a job's commit, refuses after it has emitted something.
                if !editor.into_mutations().is_empty() {
                    self.rebuild_overlay();
                }
                return Err(refusal);
            }
        };
        freeing::free_pending_deletes(&mut editor);
        let mutations = editor.into_mutations();
        let reply = (!request.is_single_use()).then(|| (request, outcome.clone()));
        let mut transaction = Transaction { at, mutations, reply, ..Transaction::default() };
        // The counts come from the applied cache, so only the first transaction of a batch may evict.
        if self.accepted.is_empty() {
            transaction.replies_to_evict = self.applied.retry_cache().due_for_eviction(at);
            transaction.clients_to_forget = self.applied.retry_cache().clients_due_to_forget(at);
        }
        self.accepted.push((at, transaction.mutations.clone()));
        Ok((outcome, transaction))
    }

    /// Takes back the last edit that was accepted.
    pub(crate) fn discard_last(&mut self) {
        self.accepted.pop();
        self.rebuild_overlay();
    }

    fn rebuild_overlay(&mut self) {
        self.overlay = self.applied.overlay();
        for (at, mutations) in &self.accepted {
            mutations.iter().for_each(|mutation| self.overlay.apply_without_events(mutation, *at));
        }
    }
}
