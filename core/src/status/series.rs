//! The samples that the broker keeps of a counter or a length.

use std::time::Duration;

use serde::Deserialize;

/// The time between two samples. The broker keeps none that are closer.
pub(super) const STEP: Duration = Duration::from_secs(5);

/// A number over the last minutes, by the broker's own clock.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Series {
    /// From the newest to the oldest.
    #[serde(default)]
    pub samples: Vec<Sample>,
}

/// A number at one time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// The number.
    #[serde(rename = "sample")]
    pub value: u64,
    /// Milliseconds since the Unix epoch.
    pub timestamp: u64,
}

impl Sample {
    /// The time since an earlier sample.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.timestamp.saturating_sub(earlier.timestamp))
    }
}

impl Series {
    /// The samples of its last stretch of time.
    #[must_use]
    pub fn last(&self, time: Duration) -> Self {
        let Some(&newest) = self.samples.first() else { return Self::default() };
        self.newest_while(|sample| newest.since(sample) <= time)
    }

    /// The samples since the last one that fails a test.
    #[must_use]
    pub fn newest_while(&self, test: impl Fn(Sample) -> bool) -> Self {
        Self { samples: self.samples.iter().copied().take_while(|sample| test(*sample)).collect() }
    }

    /// The value at the time of a sample of another series.
    pub fn at(&self, moment: Sample) -> Option<u64> {
        self.samples.iter().find(|sample| sample.timestamp <= moment.timestamp).map(|sample| sample.value)
    }

    /// The time from its oldest sample to its newest.
    pub fn span(&self) -> Duration {
        self.samples.first().zip(self.samples.last()).map_or(Duration::ZERO, |(newest, oldest)| newest.since(*oldest))
    }

    /// By how much it ends above its start.
    pub fn growth(&self) -> u64 {
        let ends = self.samples.first().zip(self.samples.last());
        ends.map_or(0, |(newest, oldest)| newest.value.saturating_sub(oldest.value))
    }

    /// Its growth each second.
    pub fn rate(&self) -> f64 {
        if self.span().is_zero() { 0.0 } else { self.growth() as f64 / self.span().as_secs_f64() }
    }

    /// The samples that are above the one before, from the newest to the oldest.
    pub fn rises(&self) -> Vec<Sample> {
        self.samples.windows(2).filter(|pair| pair[0].value > pair[1].value).map(|pair| pair[0]).collect()
    }

    /// Whether some sample is below the one before.
    pub fn has_fallen(&self) -> bool {
        self.samples.windows(2).any(|pair| pair[0].value < pair[1].value)
    }

    /// What is left of it without another series.
    #[must_use]
    pub(super) fn minus(mut self, other: &Self) -> Self {
        for sample in &mut self.samples {
            sample.value = sample.value.saturating_sub(other.at(*sample).unwrap_or_default());
        }
        self
    }
}
