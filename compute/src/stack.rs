//! The stack of every thread that handles a query. Parsing, planning and running one all recurse over its tree.

/// Enough for the deepest query that `sql::parse` accepts, even in a debug build. Only the pages in use take memory.
pub(crate) const QUERY_STACK_BYTES: usize = 256 << 20;

/// Runs `work` on a thread with such a stack.
pub(crate) fn with_query_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(QUERY_STACK_BYTES).spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
