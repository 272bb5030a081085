//! The words for why a value or a policy is not in force.

use std::fmt;

use super::facts::{Defeat, Setter};

impl fmt::Display for Setter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument(name) => write!(f, "argument `{name}`"),
            Self::Policy(name) => write!(f, "policy `{name}`"),
            Self::OperatorPolicy(name) => write!(f, "operator policy `{name}`"),
            Self::Default => f.write_str("the broker's default"),
        }
    }
}

impl fmt::Display for Defeat<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skipped { kind, key } => {
                write!(f, "a {kind} does not support `{key}`, so the whole policy is skipped")
            }
            Self::Outranked { by, theirs, own } => {
                write!(f, "only one policy applies, and `{by}` has priority {theirs} against {own}")
            }
            Self::ReportedOtherwise => f.write_str("the broker reports that it does not apply"),
            Self::PatternUndecided => f.write_str("its pattern cannot be evaluated, so it may or may not apply"),
            Self::Tied { priority } => {
                write!(
                    f,
                    "it is not the only candidate at priority {priority} or above, and the broker may pick any one"
                )
            }
            Self::Invalid => f.write_str("the broker does not accept this value here"),
            Self::PolicyUncertain => {
                f.write_str("it may or may not win, because the policy or the value is not certain")
            }
            Self::NoLimit => f.write_str("any limit wins over none"),
            Self::Larger => f.write_str("the smaller value wins"),
            Self::Smaller => f.write_str("the larger value wins"),
            Self::ByOperatorPolicy => f.write_str("an operator policy wins over a policy"),
            Self::ByArgument => f.write_str("for this setting, the argument wins over a policy"),
            Self::ByPolicy(Some(kind)) => write!(f, "for this setting of a {kind}, a policy wins over the argument"),
            Self::ByPolicy(None) => f.write_str("for this setting, a policy wins over the argument"),
            Self::InMerge => f.write_str("the policy and the operator policy are merged, and the other value wins"),
        }
    }
}
