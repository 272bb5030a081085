//! A refusal or a difference, with its fix.

use std::io::{self, Write};

use lagomorph::migrate::Refusal;
use lagomorph::rules::Flaw;
use serde::Serialize;

use crate::render::{DIM, PLAIN, paint};

#[derive(Serialize)]
pub(super) struct Remark {
    message: String,
    fix: String,
}

impl Remark {
    pub fn of_refusal(refusal: &Refusal) -> Self {
        let flags = match refusal {
            Refusal::Invalid(Flaw::ForeignArgument(_, argument)) => format!(" (--unset {argument})"),
            Refusal::UnseenPublishers(_) => " (--node-url, --pause-clients)".into(),
            Refusal::UnfencedUsers(_) => " (--node-url)".into(),
            Refusal::OtherUnfinished => " (--abort)".into(),
            _ if refusal.yields_to_a_pause() => " (--pause-clients)".into(),
            _ => String::new(),
        };
        Self { message: refusal.to_string(), fix: refusal.fix() + &flags }
    }

    #[cfg(feature = "amqp")]
    pub fn of_difference(difference: &lagomorph::migrate::Difference) -> Self {
        Self { message: difference.to_string(), fix: difference.fix().into() }
    }

    pub fn write(&self, out: &mut dyn Write, label: String) -> io::Result<()> {
        writeln!(out, "    {label} {}", paint(PLAIN, &self.message))?;
        writeln!(out, "        {}", paint(DIM, format_args!("fix: {}", self.fix)))
    }
}
