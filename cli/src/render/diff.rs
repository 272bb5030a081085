//! What a change does to messages, and the findings that it adds or removes.

use std::io::{self, Write};

use lagomorph_analysis::{Diff, Effect, EffectKind, Finding, Severity, Subject};
use serde::Serialize;

use super::outline::{Block, Item, Sign};
use crate::output::count;

pub const NO_EFFECT: &str = "no effect on messages";
/// The most lines of one kind, so that a long list of one cannot hide another.
const MOST_SHOWN: usize = 25;

#[derive(Clone, Copy, Serialize)]
#[serde(transparent)]
pub struct DiffView<'a> {
    pub diff: &'a Diff,
    #[serde(skip)]
    pub lists_notes: bool,
}

impl DiffView<'_> {
    /// For a diff that is the whole answer.
    pub fn write_alone(out: &mut dyn Write, view: &Self) -> io::Result<()> {
        if view.diff.is_empty() {
            writeln!(out, "{NO_EFFECT}")?;
        }
        view.write(out)
    }

    /// Writes nothing for an empty diff.
    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        self.blocks().iter().try_for_each(|block| block.write(out))
    }

    pub(super) fn blocks(self) -> Vec<Block> {
        let mut effects = Vec::new();
        for alike in self.diff.effects.chunk_by(|a, b| a.kind == b.kind) {
            effects.extend(alike.iter().take(MOST_SHOWN).map(effect));
            effects.extend(rest(alike.len()));
        }
        if self.diff.truncated {
            effects.push(Item::new(Sign::Doubt, "truncated: a search hit its limit, so there may be more effects"));
        }
        let blocks = [
            Block::new("Effect on messages", effects),
            Block::new("Findings added", self.findings(&self.diff.added_findings, Sign::BadGain)),
            Block::new("Findings removed", self.findings(&self.diff.removed_findings, Sign::GoodLoss)),
        ];
        blocks.into_iter().flatten().collect()
    }

    fn findings(self, findings: &[Finding], sign: Sign) -> Vec<Item> {
        let (notes, alarms): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| finding.severity == Severity::Note);
        let mut items: Vec<_> = alarms.iter().take(MOST_SHOWN).map(|alarm| finding(alarm, sign)).collect();
        items.extend(rest(alarms.len()));
        if self.lists_notes {
            items.extend(notes.iter().map(|note| finding(note, sign)));
        } else if !notes.is_empty() {
            items.push(Item::new(sign, format_args!("{}, which --notes lists", count(notes.len(), "note"))));
        }
        items
    }
}

fn effect(effect: &Effect) -> Item {
    let sign = match effect.kind {
        EffectKind::Removed | EffectKind::RouteLost | EffectKind::ForwardingLost | EffectKind::SettingLost => {
            Sign::Loss
        }
        EffectKind::RouteGained | EffectKind::ForwardingGained | EffectKind::SettingGained => Sign::Gain,
        EffectKind::AccessLost => Sign::Loss,
        EffectKind::AccessGained => Sign::Gain,
        EffectKind::DeclarationFails | EffectKind::Replaced => Sign::Alarm,
        EffectKind::Unknown => Sign::Doubt,
        _ => Sign::Change,
    };
    let details = effect.other_keys().map(|keys| format!("keys: {keys}")).into_iter().collect();
    // The message of an effect that crosses vhosts names the vhost of each end.
    let unplaced = if effect.crosses_vhosts() { &[] } else { &effect.subjects[..] };
    Item { sign, text: format!("{}{}", effect.message, place(effect.cluster.as_deref(), unplaced)), details }
}

fn finding(Finding { severity, rule, message, help, subjects, cluster, .. }: &Finding, sign: Sign) -> Item {
    let details = (sign == Sign::BadGain).then(|| format!("help: {help}")).into_iter().collect();
    Item { sign, text: format!("{severity}[{rule}]: {message}{}", place(cluster.as_deref(), subjects)), details }
}

fn rest(all: usize) -> Option<Item> {
    let rest = all.checked_sub(MOST_SHOWN).filter(|rest| *rest > 0)?;
    Some(Item::new(Sign::None, format_args!("  and {rest} more like these; --format json lists them")))
}

/// The cluster and the first subject's vhost in brackets, unless they go without saying.
fn place(cluster: Option<&str>, subjects: &[Subject]) -> String {
    let vhost = subjects.first().and_then(|subject| subject.vhost.as_deref()).filter(|vhost| *vhost != "/");
    match (cluster, vhost) {
        (Some(cluster), Some(vhost)) => format!(" (cluster {cluster}, vhost {vhost})"),
        (Some(cluster), None) => format!(" (cluster {cluster})"),
        (None, Some(vhost)) => format!(" (vhost {vhost})"),
        (None, None) => String::new(),
    }
}
