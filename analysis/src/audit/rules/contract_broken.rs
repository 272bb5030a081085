//! The gate's contracts that do not hold, or cannot be decided.

use std::collections::BTreeMap;

use lagomorph_core::error::Position;

use crate::access::Principal;
use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::budget::TooHard;
use crate::gate::{Checker, Contract, Placed, Verdict};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "contract-broken",
    severity: "error; warning if it cannot be decided",
    summary: "A contract in `lagomorph.toml` does not hold.",
    details: "A contract is decided for all keys, and a broken one comes with a message that breaks it. One that depends \
        on a plugin's exchange, a remote shovel, a hash or an uncertain policy is reported as undecided, never as kept. \
        `only-writers` and `only-readers` cover the broker's own users, not those from LDAP or OAuth.",
    fix: "Restore the route, or change the contract if the change is intended.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    if cx.options.gate.contracts.iter().any(|contract| contract.value.needs_more_clusters_than(cx.topology)) {
        found.skip("some contracts name clusters, and none are joined");
    }
    for (number, verdict) in verdicts(cx) {
        let Placed { value: contract, position } = &cx.options.gate.contracts[number];
        let unkept = Unkept {
            contract,
            position: *position,
            is_decided: true,
            why: "",
            counterexample: None,
            users: &[],
            is_invalid: false,
            hint: None,
        };
        match &verdict {
            Ok(Verdict::Holds) => {}
            Ok(Verdict::Broken { why, counterexample, users, is_invalid, hint }) => {
                found.report(&Unkept {
                    why,
                    counterexample: counterexample.as_ref(),
                    users,
                    is_invalid: *is_invalid,
                    hint: hint.as_deref(),
                    ..unkept
                });
            }
            Ok(Verdict::Undecided(why)) => {
                found.skip("some contracts cannot be decided");
                found.report(&Unkept { why, is_decided: false, ..unkept });
            }
            Err(TooHard) => found.memo.unfinished_contracts.push(number),
        }
    }
}

/// The verdict on each contract that the audit is about, by its position in the gate.
fn verdicts(cx: &Context<'_>) -> BTreeMap<usize, Result<Verdict, TooHard>> {
    let mut asked: Vec<_> = cx.options.gate.contracts.iter().map(|contract| &contract.value).enumerate().collect();
    asked.retain(|(_, contract)| !contract.needs_more_clusters_than(cx.topology));
    asked.retain(|(_, contract)| cx.is_asked_about(&contract.subjects(cx.topology)));
    if asked.is_empty() {
        return BTreeMap::new();
    }
    // The checker reuses its work when contracts about the same publishes follow one another.
    asked.sort_by_key(|&(_, contract)| contract.publishes());
    let checker = Checker::new(&cx.flow.router, cx.options.effort);
    asked.into_iter().map(|(number, contract)| (number, checker.check(contract, |_| cx.flow))).collect()
}

struct Unkept<'a> {
    contract: &'a Contract,
    position: Position,
    is_decided: bool,
    why: &'a str,
    counterexample: Option<&'a Publish>,
    users: &'a [Principal],
    is_invalid: bool,
    hint: Option<&'a str>,
}

impl Violation for Unkept<'_> {
    fn severity(&self) -> Severity {
        if self.is_decided { Severity::Error } else { Severity::Warning }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        // With the users among its subjects, a baseline does not hide one more who gains access.
        let mut subjects = self.contract.subjects(cx.topology);
        subjects.extend(self.users.iter().map(Principal::subject));
        blame.about(subjects).in_gate(self.position, self.contract);
    }

    fn message(&self, _: &Context<'_>) -> String {
        if self.is_decided {
            return self.contract.breach_in_words(self.why, self.is_invalid);
        }
        format!("it cannot be decided whether {}: {}", self.contract, self.why)
    }

    fn help(&self, _: &Context<'_>) -> String {
        if let Some(hint) = self.hint {
            return hint.into();
        }
        if self.is_invalid {
            return "Correct the contract, or restore what it names.".into();
        }
        if !self.users.is_empty() {
            return "Narrow the permission or remove the route, or name the user in the contract if that is intended."
                .into();
        }
        if self.is_decided {
            return RULE.fix.into();
        }
        "Audit a source that shows more, confirm local hosts, or narrow the contract.".into()
    }

    fn witness(&self, _: &Context<'_>) -> Option<Publish> {
        self.counterexample.cloned()
    }
}
