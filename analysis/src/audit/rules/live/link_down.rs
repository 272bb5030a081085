//! Shovels and federation links that move nothing.

use lagomorph_core::model::{Subject, SubjectKind};
use lagomorph_core::status::{DownLink, LinkState, Part};

use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Severity, Violation};
use crate::live::wording::count;
use crate::live::{Backlog, Evidence, Live};
use crate::text;

pub(super) const RULE: Rule = Rule {
    id: "link-down",
    severity: "error",
    summary: "A shovel or a federation link is not running.",
    details: "Messages pile up at its source meanwhile. The finding gives the broker's reason, without any login. \
        RabbitMQ 3.13 may not list a shovel that cannot start, and then only a user who may read parameters finds it.",
    fix: "Check the URI, the login and that user's permissions, and that the other broker can be reached.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let Some(live) = statistics(cx, found, &[Evidence::Part(Part::Links), Evidence::Vhosts]) else { return };
    for links in live.vitals.down_links.chunk_by(|a, b| a.link == b.link) {
        let DownLink { link, state, .. } = &links[0];
        let feeds = links.iter().filter_map(|own| own.feeds.as_ref()).collect();
        found.report(&Down { link, state, feeds, source: source_of(live, link) });
    }
}

/// The queue that a shovel should be draining, if it holds messages.
fn source_of<'a>(live: &Live<'a>, link: &Subject) -> Option<Backlog<'a>> {
    let shovel = live.topology.shovels.iter().find(|shovel| shovel.entry.subject() == *link)?;
    live.backlogs.iter().find(|backlog| Some(backlog.id) == shovel.queue).copied()
}

struct Down<'a> {
    link: &'a Subject,
    state: &'a LinkState,
    /// What the links to one upstream should feed.
    feeds: Vec<&'a Subject>,
    source: Option<Backlog<'a>>,
}

impl Violation for Down<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.link.clone()]).about(self.feeds.iter().copied().cloned());
    }

    fn message(&self, _: &Context<'_>) -> String {
        let what = match self.link.kind {
            SubjectKind::Shovel => self.link.to_string(),
            _ => {
                let feeds = text::list(self.feeds.iter().map(|subject| &subject.name));
                format!("federation from upstream `{}` to {feeds}", self.link.name)
            }
        };
        let why = match self.state {
            LinkState::Starting => "it is still trying to connect",
            LinkState::Unlisted => "the broker does not list it, as happens when it cannot connect or log in",
            LinkState::Failed(Some(reason)) => reason.as_str(),
            _ => "the broker gives no reason",
        };
        let piling_up = self.source.map(|source| {
            format!(", and has left {} in `{}`", count(source.depth.total(), "message"), source.queue.name())
        });
        format!("{what} is not running{}: {why}", piling_up.unwrap_or_default())
    }

    fn help(&self, _: &Context<'_>) -> String {
        format!("{} The broker's log has the whole error.", RULE.fix)
    }

    fn next_steps(&self) -> Vec<NextStep> {
        match self.feeds.first() {
            Some(&fed) => vec![NextStep::Explain(fed.clone())],
            None => vec![NextStep::ListShovels(self.link.clone())],
        }
    }
}
