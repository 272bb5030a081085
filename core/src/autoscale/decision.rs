//! From a load to a number of replicas: what the strategy wants, and what overrules it.

use std::fmt::Display;
use std::time::SystemTime;

use super::load::{Load, Sharing, UnknownLoad};
use super::settings::{Autoscaler, Settings, Strategy};
use super::state::State;

/// How many replicas there should be, and why.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// The replicas now.
    pub from: u32,
    /// The replicas that there should be.
    pub to: u32,
    /// Why, in words.
    pub reason: String,
    /// The state for the next decision, once this one is carried out.
    pub state: State,
}

/// What a strategy makes of one load.
struct Demand {
    /// The count to move to.
    wanted: u32,
    /// The count that the scale-down window must remember.
    needed: u32,
    reason: String,
}

impl Demand {
    /// Moves to another count. If that changes anything, the reason says why.
    fn overrule(&mut self, count: u32, why: impl Display) {
        if self.wanted != count {
            self.wanted = count;
            self.reason += &format!("; {why}");
        }
    }
}

impl Autoscaler {
    /// The state to decide on, from that which the last run left. Call it before each decision that cron or the like starts.
    ///
    /// Time in which nobody looked is not quiet time. So on the first run, and on one that comes much later than the
    /// pace of those before it, the state is [cautious](State::cautious). Runs at any regular pace can scale down.
    pub fn resume(&self, mut state: State, now: SystemTime) -> State {
        if state.keeps_pace(self.0.down_window, now) { state } else { state.with_caution() }
    }

    /// The decision for a target that has `replicas`. An unknown load changes nothing, and restarts the scale-down window.
    pub fn decide(&self, state: &State, replicas: u32, load: &Result<Load, UnknownLoad>, now: SystemTime) -> Decision {
        let Settings { strategy, min, max, cooldown, down_window } = self.0;
        let mut state = state.clone();
        if std::mem::take(&mut state.is_cautious) || load.is_err() {
            // Nothing shows that fewer would do, so the replicas that there are count as needed.
            state.note_need(replicas, down_window, now);
        }
        let load = match load {
            Ok(load) => load,
            Err(unknown) => return Decision { from: replicas, to: replicas, reason: unknown.to_string(), state },
        };
        let mut demand = strategy.demand(load, replicas);
        if let Some(most) = strategy.most_kept_busy(load, replicas).filter(|most| *most < demand.wanted) {
            demand.needed = demand.needed.min(most);
            demand.overrule(most, format_args!("a single active consumer would leave all but {most} idle"));
        }

        let recent = state.note_need(demand.needed, down_window, now).min(replicas);
        if demand.wanted < recent {
            demand.overrule(
                recent,
                format_args!("the scale-down window of {down_window:?} keeps the replicas at {recent}"),
            );
        }

        let floor = if load.depth.total() > 0 { min.max(1) } else { min };
        if demand.wanted > max {
            demand.overrule(max, format_args!("the maximum is {max}"));
        } else if demand.wanted < min {
            demand.overrule(min, format_args!("the minimum is {min}"));
        } else if demand.wanted < floor {
            demand.overrule(floor, "one replica is kept until the queues are empty");
        }

        // A count that is out of bounds is corrected without waiting for the cooldown.
        let cooling = state.cooling(cooldown, now);
        if !cooling.is_zero() && (floor..=max).contains(&replicas) {
            demand.overrule(replicas, format_args!("the cooldown has {}s left", cooling.as_millis().div_ceil(1000)));
        }

        if demand.wanted != replicas {
            state.note_change(now);
        }
        Decision { from: replicas, to: demand.wanted, reason: demand.reason, state }
    }
}

impl Strategy {
    /// `None` if there is no such bound. Replicas are alike, so one is the active consumer of every queue that has one.
    fn most_kept_busy(self, load: &Load, replicas: u32) -> Option<u32> {
        match load.sharing {
            Sharing::All => None,
            Sharing::Part { depth, arrival_rate } => {
                Some(self.demand(&Load::new(depth, arrival_rate), replicas).wanted.max(1))
            }
            Sharing::Nothing => Some(1),
        }
    }

    fn demand(self, load: &Load, replicas: u32) -> Demand {
        let depth = load.depth.total();
        match self {
            Self::Watermarks { up_above, step, .. } if depth > up_above => {
                let wanted = replicas.saturating_add(step);
                Demand { wanted, needed: wanted, reason: format!("depth {depth} is above {up_above}") }
            }
            // It needs none, so that after one quiet window each step waits only for the cooldown.
            Self::Watermarks { down_below, step, .. } if depth < down_below => Demand {
                wanted: replicas.saturating_sub(step),
                needed: 0,
                reason: format!("depth {depth} is below {down_below}"),
            },
            Self::Watermarks { up_above, down_below, .. } => Demand {
                wanted: replicas,
                needed: replicas,
                reason: format!("depth {depth} is between {down_below} and {up_above}"),
            },
            Self::Backlog { per_replica, lookahead } => {
                let rate = load.arrival_rate.filter(|rate| rate.is_finite() && *rate >= 0.0);
                let arriving = (rate.unwrap_or_default() * lookahead.as_secs_f64()).round() as u64;
                let wanted = depth.saturating_add(arriving).div_ceil(per_replica).try_into().unwrap_or(u32::MAX);
                let arrivals = rate
                    .map_or("no known arrival rate".into(), |_| format!("{arriving} more expected in {lookahead:?}"));
                let replicas = if wanted == 1 { "1 replica".into() } else { format!("{wanted} replicas") };
                let reason = format!("depth {depth}, with {arrivals}, needs {replicas} at {per_replica} messages each");
                Demand { wanted, needed: wanted, reason }
            }
        }
    }
}
