//! Queues' activity as a table, as plain lines and as JSON lines.

use std::io::{self, Write};
use std::time::Duration;

use lagomorph::watch::{Activity, Condition, Trends};
use serde::Serialize;
use serde_json::json;
use terminal_size::{Height, Width, terminal_size};

use super::table::{self, Content};
use super::{BOLD, DIM, PLAIN, RED, paint};
use crate::output::{self, count, printable};
use crate::units;

type Reading = lagomorph::Result<Vec<Activity>>;

const FIGURES: [&str; 8] = ["state", "ready", "unacked", "consumers", "in/s", "out/s", "drains", "again/s"];
const NO_QUEUES: &str = "no queues, in the vhosts where this user has permissions";
/// The heading, the footer and the line that the cursor is on.
const LINES_AROUND_ROWS: usize = 3;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(Serialize)]
struct JsonLine<'a> {
    time: &'a str,
    #[serde(flatten)]
    activity: &'a Activity,
    seconds_to_drain: Option<f64>,
    draining: Option<bool>,
}

pub fn write_json(out: &mut dyn Write, reading: &Reading) -> io::Result<()> {
    let time = &units::timestamp();
    let moment = match reading {
        Ok(moment) => moment,
        Err(error) => return output::write_json_line(out, &json!({"time": time, "error": error.to_string()})),
    };
    for activity in moment {
        // JSON has no infinity.
        let draining = activity.seconds_to_drain().map(f64::is_finite);
        let seconds_to_drain = activity.seconds_to_drain().filter(|seconds| seconds.is_finite());
        output::write_json_line(out, &JsonLine { time, activity, seconds_to_drain, draining })?;
    }
    Ok(())
}

pub fn write_lines(out: &mut dyn Write, reading: &Reading) -> io::Result<()> {
    let time = units::timestamp();
    let moment = match reading {
        Ok(moment) if moment.is_empty() => return writeln!(out, "{time} {NO_QUEUES}"),
        Ok(moment) => moment,
        Err(error) => return writeln!(out, "{time} error={:?}", error.to_string()),
    };
    for activity in moment {
        write!(out, "{time} vhost={:?} queue={:?}", activity.vhost, activity.name)?;
        for (name, figure) in FIGURES.iter().zip(figures(activity, "unknown")) {
            write!(out, " {name}={figure}")?;
        }
        if let Some(seconds @ 1..) = activity.stalled_seconds {
            write!(out, " stalled_seconds={seconds}")?;
        }
        if let Some(pending @ 1..) = activity.pending_dead_letters {
            write!(out, " pending_dead_letters={pending}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// With `redraws`, it replaces the screen and shows as many queues as fit. The `total` counts those cut off too.
pub fn write_table(
    out: &mut dyn Write,
    reading: &Reading,
    total: usize,
    trends: &Trends,
    redraws: bool,
) -> io::Result<()> {
    let (Width(width), Height(height)) = terminal_size().unwrap_or((Width(100), Height(24)));
    let mut most_rows = usize::MAX;
    if redraws {
        write!(out, "{CLEAR_SCREEN}")?;
        most_rows = usize::from(height).saturating_sub(LINES_AROUND_ROWS).max(1);
    }
    let moment = match reading {
        Ok(moment) if moment.is_empty() => return writeln!(out, "{NO_QUEUES}"),
        Ok(moment) => moment,
        Err(error) => {
            return writeln!(out, "{} {}", paint(RED, "cannot read the queues, trying again:"), paint(PLAIN, error));
        }
    };
    let shown = &moment[..moment.len().min(most_rows)];

    let mut contents = [&[Content::Name; 2][..], &[Content::Figure; FIGURES.len()], &[Content::Name]].concat();
    let headings = [&["vhost", "queue"][..], &FIGURES, &["trend"]].concat();
    let mut rows = vec![Vec::from_iter(headings.into_iter().map(str::to_uppercase))];
    rows.extend(shown.iter().map(|activity| row(activity, trends)));
    // The name of the only vhost stands in the footer, and leaves its room to the figures.
    let only_vhost =
        shown.first().map(|first| &first.vhost).filter(|vhost| shown.iter().all(|own| own.vhost == **vhost));
    if only_vhost.is_some() {
        contents.remove(0);
        rows.iter_mut().for_each(|row| drop(row.remove(0)));
    }
    for (number, line) in table::lay_out(&contents, &rows, width.into()).iter().enumerate() {
        let style = match number.checked_sub(1).and_then(|position| shown.get(position)) {
            None => BOLD,
            Some(activity) if activity.state.is_wedged() => RED,
            Some(_) => PLAIN,
        };
        writeln!(out, "{}", paint(style, line))?;
    }

    let place = only_vhost.map(|vhost| format!(" in `{}`", printable(vhost))).unwrap_or_default();
    let mut footer =
        format!("{} of {}{place} at {}; ? is unknown", shown.len(), count(total, "queue"), units::timestamp());
    if moment.iter().any(|activity| activity.pending_dead_letters > Some(0)) {
        footer += "; + is pending dead letters";
    }
    writeln!(out, "{}", paint(DIM, table::cut(&footer, width.into())))
}

fn row(activity: &Activity, trends: &Trends) -> Vec<String> {
    let mut figures = figures(activity, "?");
    // Few queues ever have pending dead letters, so those share the column of the unacknowledged.
    if let Some(pending @ 1..) = activity.pending_dead_letters {
        let [_state, _ready, unacknowledged, ..] = &mut figures;
        *unacknowledged += &format!("+{pending}");
    }
    let mut row = vec![printable(&activity.vhost), printable(&activity.name)];
    row.extend(figures);
    row.push(sparkline(trends.of(activity)));
    row
}

/// In the order of [`FIGURES`].
fn figures(activity: &Activity, unknown: &str) -> [String; FIGURES.len()] {
    let whole = |number: Option<u64>| number.map_or(unknown.into(), |number| number.to_string());
    let rate = |rate: Option<f64>| rate.map_or(unknown.into(), |rate| format!("{rate:.1}"));
    let condition = activity.state;
    let drains = match condition {
        Condition::Missing => "missing".into(),
        Condition::Stream => "-".into(),
        _ => activity.seconds_to_drain().map_or(unknown.into(), time_to_drain),
    };
    [
        if condition == Condition::Unknown { unknown.into() } else { condition.to_string() },
        whole(activity.ready),
        whole(activity.unacknowledged),
        whole(activity.consumers),
        rate(activity.rate_in),
        rate(activity.rate_out),
        drains,
        rate(activity.rate_redelivered),
    ]
}

fn time_to_drain(seconds: f64) -> String {
    let Ok(time) = Duration::try_from_secs_f64(seconds.ceil()) else { return "never".into() };
    match time.as_secs() {
        0 => "empty".into(),
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds => format!("{}h", seconds / 3600),
    }
}

fn sparkline(depths: &[Option<u64>]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let highest = depths.iter().flatten().copied().max().unwrap_or_default().max(1);
    let bar = |depth: u64| {
        let share = depth as f64 / highest as f64;
        BARS[(share * (BARS.len() - 1) as f64).ceil() as usize]
    };
    depths.iter().map(|depth| depth.map_or('?', bar)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn unknown_is_not_drawn_as_empty() {
        assert_eq!(super::sparkline(&[None, Some(0), Some(1), Some(500), Some(1000)]), "?▁▂▅█");
    }
}
