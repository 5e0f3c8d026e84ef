//! How long the members of a pipeline wait for one another.

use std::time::Duration;

const MAX_EXTENSION: Duration = Duration::from_secs(5);
const MIN_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_TIMEOUT: Duration = Duration::from_secs(600);

/// How long a node may be silent before it counts as failed. A writer sends its own along, so that all of a pipeline
/// keep the same time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PipelineTimeout(Duration);

impl PipelineTimeout {
    /// That of Hadoop's clients, which do not state it.
    pub const HADOOP: Self = Self(Duration::from_secs(60));

    /// Brings `duration` within a tenth of a second and ten minutes.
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

    /// How long to wait for the first of a chain of `nodes`. The allowance for each lets the node nearest to a fault
    /// notice it first, and so name the right culprit.
    pub fn for_pipeline(self, nodes: usize) -> Duration {
        self.0 + self.extension() * nodes as u32
    }

    /// A delay that nobody takes for a failure.
    pub fn extension(self) -> Duration {
        (self.0 / 4).min(MAX_EXTENSION)
    }
}
