//! Benchmarks as ratios: the contenders take turns in one run, so that the machine's mood meets them all.

use std::time::{Duration, Instant};

/// How long the work takes, without dropping what it returns.
pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let result = std::hint::black_box(work());
    let elapsed = start.elapsed();
    drop(result);
    elapsed
}

/// Prints the median times of both contenders, their ratio, and whether that is within `target`.
pub fn compare(
    label: &str,
    rounds: usize,
    target: f64,
    mut ours: impl FnMut() -> Duration,
    mut base: impl FnMut() -> Duration,
) {
    let (ours, base): (Vec<_>, Vec<_>) = (0..rounds).map(|_| (ours(), base())).unzip();
    let [ours, base] = [ours, base].map(median);
    println!("{label}: {ours:.2?} / {base:.2?} = {}", verdict(ours.div_duration_f64(base), target));
}

/// The middle one of some times.
pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// A ratio, and whether it is within its target.
pub fn verdict(ratio: f64, target: f64) -> String {
    format!("{ratio:.2} (at most {target:.2}: {})", if ratio <= target { "met" } else { "MISSED" })
}
