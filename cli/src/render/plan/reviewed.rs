//! A plan, with all that is known of it before it is applied.

use std::io::{self, Write};

use lagomorph::blocking::Client;
use lagomorph::migrate::{Difference, Migration};
use lagomorph::provision::{Change, CutOff, Foresight, Interference, NotCompared, ObjectId, Plan, Unmanaged};
use lagomorph_analysis::{Diff, Gap, Tolerance};
use serde::{Serialize, Serializer};

use super::{changes, refusals, surroundings};
use crate::interact;
use crate::render::diff::DiffView;
use crate::render::outline::{Block, Item, Sign};
use crate::render::{BOLD, DIM, PLAIN, YELLOW, gaps, paint};

pub struct Reviewed {
    pub plan: Plan,
    pub effect: Diff,
    pub tolerance: Tolerance,
    /// Until [`foresee`](Self::foresee), it has only the plan's own refusals.
    pub foresight: Foresight,
    pub lists_notes: bool,
}

impl Reviewed {
    /// Looks at what the queues hold.
    pub fn foresee(&mut self, client: &Client) -> lagomorph::Result<()> {
        let _spinner = interact::spinner("looking at the queues at risk");
        self.foresight = client.foresee(&self.plan).call()?;
        Ok(())
    }

    pub fn is_refused(&self) -> bool {
        !self.foresight.refusals.is_empty() || !self.tolerance.failing(&self.effect).is_empty()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for Item { sign, text, details } in self.changes() {
            writeln!(out, "{}{}", paint(sign.style(), sign.symbol()), paint(BOLD, text))?;
            details.iter().try_for_each(|detail| writeln!(out, "    {}", paint(PLAIN, detail)))?;
        }
        for what in self.plan.not_compared() {
            writeln!(out, "{}", paint(DIM, format_args!("not compared: {what}")))?;
        }
        let mut needs_a_gap = !self.plan.changes().is_empty() || !self.plan.not_compared().is_empty();
        for blocks in [self.consequences(), self.surroundings()].iter().filter(|blocks| !blocks.is_empty()) {
            if std::mem::replace(&mut needs_a_gap, true) {
                writeln!(out)?;
            }
            blocks.iter().try_for_each(|block| block.write(out))?;
        }
        if !self.plan.changes().is_empty() || !self.surroundings().is_empty() {
            writeln!(out)?;
        }
        for warning in self.warnings() {
            writeln!(out, "{} {}", paint(YELLOW, "warning:"), paint(PLAIN, warning))?;
        }
        for reason in self.refusals() {
            refusals::write(out, &reason)?;
        }
        match self.tally() {
            Some(tally) => writeln!(out, "{} {tally}", paint(BOLD, "Plan:")),
            None if self.is_refused() => Ok(()),
            None => writeln!(out, "{}", self.verdict_without_changes()),
        }
    }

    pub(in crate::render) fn verdict_without_changes(&self) -> &'static str {
        if self.plan.has_drift() {
            "nothing to do, but the broker has drifted from the file"
        } else if self.plan.not_compared().iter().any(|what| matches!(what, NotCompared::Unseen(_))) {
            "nothing to do in what could be read; the rest of the file was not compared"
        } else {
            "nothing to do"
        }
    }

    /// `None` if nothing changes.
    pub(in crate::render) fn tally(&self) -> Option<String> {
        Some(self.plan.changes()).filter(|changes| !changes.is_empty()).map(changes::tally)
    }

    pub(in crate::render) fn changes(&self) -> impl Iterator<Item = Item> {
        self.plan.changes().iter().map(changes::item)
    }

    pub(in crate::render) fn refusals(&self) -> Vec<String> {
        let of_plan = self.foresight.refusals.iter().map(|refusal| refusals::with_flag(refusal, &self.plan));
        of_plan.chain(refusals::of_findings(&self.tolerance.failing(&self.effect))).collect()
    }

    pub(in crate::render) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for migration in self.plan.unfinished_migrations() {
            warnings.push(format!("{migration}; the command that began it finishes it"));
        }
        warnings.extend(self.plan.interference().iter().map(Interference::to_string));
        warnings.extend(self.foresight.cut_offs.iter().map(CutOff::to_string));
        for queue in &self.foresight.unexamined {
            warnings.push(format!("only an administrator can see whether {queue} can be migrated now"));
        }
        warnings
    }

    /// What the changes do.
    pub(in crate::render) fn consequences(&self) -> Vec<Block> {
        let mut blocks = DiffView { diff: &self.effect, lists_notes: self.lists_notes }.blocks();
        blocks.extend(self.foresight.migrations.iter().filter_map(migration_block));
        let losses = self.foresight.allowed_losses.iter().map(|loss| Item::new(Sign::Alarm, loss));
        blocks.extend(Block::new("Losses that are allowed", losses));
        blocks
    }

    /// What the plan leaves alone, or cannot see.
    pub(in crate::render) fn surroundings(&self) -> Vec<Block> {
        let mut blocks = surroundings::blocks(&self.plan);
        let unseen = gaps::lines(&Vec::from_iter(self.plan.gaps()));
        blocks.extend(Block::new("Not seen", unseen.into_iter().map(|line| Item::new(Sign::None, line))));
        blocks
    }
}

fn migration_block(own: &Migration) -> Option<Block> {
    let title = format!("Migrating queue `{}` in `{}`", own.from.name, own.from.vhost_name());
    let item = |difference: &Difference| Item {
        details: vec![format!("fix: {}", difference.fix())],
        ..Item::new(Sign::Change, difference)
    };
    Block::new(title, own.differences.iter().map(item))
}

impl Serialize for Reviewed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            changes: &'a [Change],
            refusals: Vec<String>,
            not_compared: &'a [NotCompared],
            unfinished_migrations: Vec<String>,
            effect: &'a Diff,
            allowed_losses: Vec<String>,
            cut_offs: &'a [CutOff],
            unexamined_migrations: &'a [ObjectId],
            interference: &'a [Interference],
            unmanaged: &'a [Unmanaged],
            left_out: &'a [ObjectId],
            gaps: &'a [Gap],
        }
        let Self { plan, effect, foresight, .. } = self;
        let shown = Shown {
            changes: plan.changes(),
            refusals: self.refusals(),
            not_compared: plan.not_compared(),
            unfinished_migrations: plan.unfinished_migrations().iter().map(ToString::to_string).collect(),
            effect,
            allowed_losses: foresight.allowed_losses.iter().map(ToString::to_string).collect(),
            cut_offs: &foresight.cut_offs,
            unexamined_migrations: &foresight.unexamined,
            interference: plan.interference(),
            unmanaged: plan.unmanaged(),
            left_out: plan.left_out(),
            gaps: plan.gaps(),
        };
        shown.serialize(serializer)
    }
}
