//! The user who reads a broker for a plan, and what their tags let them do.

use crate::model::{ObjectKind as Kind, User};

pub(super) const ADMINISTRATOR: &str = "administrator";
const POLICYMAKER: &str = "policymaker";
const MONITORING: &str = "monitoring";

#[derive(Clone)]
pub(super) struct Caller {
    pub name: String,
    tags: Vec<String>,
}

impl Caller {
    pub fn new(user: User) -> Self {
        Self { name: user.name, tags: user.tags }
    }

    /// An administrator counts as having every tag.
    fn has(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own == tag || own == ADMINISTRATOR)
    }

    pub fn is_administrator(&self) -> bool {
        self.has(ADMINISTRATOR)
    }

    /// Any other user is shown only their own connections and channels.
    pub fn sees_all_clients(&self) -> bool {
        self.has(MONITORING)
    }

    /// Whether they are taken to plan for somebody else, so that their own lack of rights is no fault of the plan.
    pub fn only_reviews(&self) -> bool {
        self.has(MONITORING) && !self.has(POLICYMAKER)
    }

    pub fn may_plan_migrations(&self) -> bool {
        self.is_administrator() || self.only_reviews()
    }

    /// The tag that it takes to change an object of this kind, if they lack it.
    pub fn lacks_tag_for(&self, kind: Kind) -> Option<&'static str> {
        let needed = match kind {
            Kind::Exchange | Kind::Queue | Kind::Binding => return None,
            Kind::Policy | Kind::Parameter | Kind::GlobalParameter => POLICYMAKER,
            _ => ADMINISTRATOR,
        };
        (!self.has(needed)).then_some(needed)
    }
}
