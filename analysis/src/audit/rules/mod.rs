//! One file for each rule.

mod alternate_suppressed;
mod at_least_once_ineffective;
mod binding_matches_everything;
mod binding_never_matches;
mod black_hole_exchange;
mod conflicting_declarations;
mod contract_broken;
mod dangling_route;
mod dangling_upstream;
mod dead_letter_crosstalk;
mod dead_letter_cycle;
mod dead_letter_unroutable;
mod default_exchange_write;
mod default_user;
mod delivery_limit_drops;
mod destructive_replacement;
mod expires_with_messages;
mod expiry_drops;
mod federation_duplicates;
mod federation_inactive;
mod federation_out_of_hops;
mod ignored_setting;
mod import_fails;
mod invalid_password_hash;
mod live;
mod message_loop;
mod permission_matches_nothing;
mod permission_unanchored;
mod plaintext_secret;
mod policy_overridden;
mod policy_shadowed;
mod policy_skipped;
mod policy_tie;
mod policy_unused;
mod queue_without_ingress;
mod removed_feature;
mod retry_ring;
mod search_incomplete;
mod shovel_competing;
mod shovel_cross_vhost;
mod shovel_endpoint_unconfirmed;
mod shovel_endpoint_unresolved;
mod shovel_import_race;
mod shovel_refused;
mod shovel_unroutable;
mod structural_cycle;
mod transient_by_default;
mod transient_route;
mod unaddressable_name;
mod unfinished_migration;
mod unreachable_internal_exchange;
mod unresolved_value;
mod unrestricted_permissions;
mod unused_suppression;
mod wildcard_on_direct;

use lagomorph_core::error::{TopologyError, TopologyErrorKind};

use super::rule::Rule;
use crate::text;

/// When a rule runs. The first two lanes run side by side, so their rules cannot leave each other anything.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    Routes,
    /// Its rules look at one object at a time. They are given no flow and no rings, which stay on one thread.
    Objects,
    Last,
    /// Its rules read a broker's statistics, so they run for a status and not in an audit.
    Live,
}

/// Some rules, under their heading in the manual.
struct Group {
    heading: &'static str,
    lane: Lane,
    rules: &'static [Rule],
}

/// A rule may leave out what an earlier one has explained, so the order matters.
const GROUPS: &[Group] = &[
    Group {
        heading: "Structure",
        lane: Lane::Routes,
        rules: &[
            dangling_route::RULE,
            dead_letter_unroutable::RULE,
            shovel_unroutable::RULE,
            black_hole_exchange::RULE,
            unreachable_internal_exchange::RULE,
            queue_without_ingress::RULE,
            structural_cycle::RULE,
            shovel_cross_vhost::RULE,
            shovel_endpoint_unconfirmed::RULE,
            shovel_endpoint_unresolved::RULE,
            shovel_competing::RULE,
            shovel_refused::RULE,
            unrestricted_permissions::RULE,
            default_user::RULE,
            unfinished_migration::RULE,
        ],
    },
    Group {
        heading: "Loops",
        lane: Lane::Routes,
        rules: &[message_loop::RULE, dead_letter_cycle::RULE, retry_ring::RULE],
    },
    Group {
        heading: "Routing",
        lane: Lane::Routes,
        rules: &[
            dead_letter_crosstalk::RULE,
            alternate_suppressed::RULE,
            wildcard_on_direct::RULE,
            binding_never_matches::RULE,
            binding_matches_everything::RULE,
        ],
    },
    Group {
        heading: "Federation",
        lane: Lane::Routes,
        rules: &[federation_inactive::RULE, federation_duplicates::RULE, federation_out_of_hops::RULE],
    },
    Group {
        heading: "Settings",
        lane: Lane::Objects,
        rules: &[
            policy_overridden::RULE,
            policy_shadowed::RULE,
            policy_tie::RULE,
            policy_skipped::RULE,
            policy_unused::RULE,
            at_least_once_ineffective::RULE,
            delivery_limit_drops::RULE,
            ignored_setting::RULE,
        ],
    },
    Group {
        heading: "Time and restarts",
        lane: Lane::Objects,
        rules: &[expires_with_messages::RULE, expiry_drops::RULE, transient_route::RULE],
    },
    Group {
        heading: "Access",
        lane: Lane::Objects,
        rules: &[permission_unanchored::RULE, permission_matches_nothing::RULE, default_exchange_write::RULE],
    },
    Group {
        heading: "Import, upgrade and secrets",
        lane: Lane::Objects,
        rules: &[
            import_fails::RULE,
            removed_feature::RULE,
            shovel_import_race::RULE,
            unaddressable_name::RULE,
            plaintext_secret::RULE,
            invalid_password_hash::RULE,
        ],
    },
    Group {
        heading: "Kubernetes and Terraform",
        lane: Lane::Objects,
        rules: &[
            conflicting_declarations::RULE,
            destructive_replacement::RULE,
            transient_by_default::RULE,
            unresolved_value::RULE,
        ],
    },
    Group {
        heading: "The gate",
        lane: Lane::Last,
        rules: &[contract_broken::RULE, search_incomplete::RULE, unused_suppression::RULE],
    },
    Group { heading: "Live", lane: Lane::Live, rules: live::RULES },
];

impl Rule {
    /// Every rule, in the order of the manual.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        GROUPS.iter().flat_map(|group| group.rules)
    }

    pub(super) fn in_lane(lane: Lane) -> impl Iterator<Item = &'static Self> {
        GROUPS.iter().filter(move |group| group.lane == lane).flat_map(|group| group.rules)
    }

    /// The rule with this id. The error suggests the nearest one.
    pub fn find(id: &str) -> Result<&'static Self, TopologyError> {
        Self::all().find(|rule| rule.id == id).ok_or_else(|| {
            let hint = text::did_you_mean(id, Self::all().map(|rule| rule.id));
            TopologyError::new(TopologyErrorKind::Analysis, format!("there is no rule `{id}`. {hint}").trim_end())
        })
    }

    /// Whether it judges a running broker's [`Status`](crate::Status), and takes no part in an audit.
    pub fn is_live(&self) -> bool {
        live::RULES.iter().any(|rule| rule.id == self.id)
    }

    /// Whether it runs once for each joined cluster, since it reads a version, users or a source's own facts.
    pub(super) fn judges_each_cluster(&self) -> bool {
        let of_a_source = [&unrestricted_permissions::RULE, &default_user::RULE, &unfinished_migration::RULE];
        Self::in_lane(Lane::Objects).chain(of_a_source).any(|rule| rule.id == self.id)
    }

    /// The heading that it stands under in the manual.
    pub fn group(&self) -> &'static str {
        let own = GROUPS.iter().find(|group| group.rules.iter().any(|rule| rule.id == self.id));
        own.map_or("", |group| group.heading)
    }
}
