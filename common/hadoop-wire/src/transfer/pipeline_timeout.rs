//! How long the members of a pipeline wait for one another.

use std::time::Duration;

const MAX_EXTENSION: Duration = Duration::from_secs(5);
const MIN_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_TIMEOUT: Duration = Duration::from_secs(600);

/// How long a node may be silent before it counts as failed. A writer sends its timeout with the request, so that the
/// whole pipeline uses the same one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PipelineTimeout(Duration);

impl PipelineTimeout {
    /// The timeout of Hadoop's clients, which do not send one.
    pub const HADOOP: Self = Self(Duration::from_secs(60));

    /// Clamps `duration` to between 0.1 seconds and ten minutes.
    pub fn new(duration: Duration) -> Self {
        Self(duration.clamp(MIN_TIMEOUT, MAX_TIMEOUT))
    }

    pub fn from_wire(millis: Option<u32>) -> Self {
        millis.map_or(Self::HADOOP, |millis| Self::new(Duration::from_millis(millis.into())))
    }

    pub fn to_wire(self) -> Option<u32> {
        Some(self.0.as_millis() as u32)
    }

    pub fn timeout(self) -> Duration {
        self.0
    }

    /// How long to wait for the first node of a pipeline of `nodes`. The extension per node lets the node nearest to a
    /// failure time out first, and so report the right bad node.
    pub fn for_pipeline(self, nodes: usize) -> Duration {
        self.0 + self.extension() * nodes as u32
    }

    /// The extra time per node: a delay short enough that no peer treats it as a failure.
    pub fn extension(self) -> Duration {
        (self.0 / 4).min(MAX_EXTENSION)
    }
}
