//! The parts of a review, which a terminal and a pull request lay out in their own ways.

use std::io::{self, Write};

use anstyle::Style;

use super::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW, paint};

/// Some items under a heading.
pub struct Block {
    pub title: String,
    pub items: Vec<Item>,
}

/// A sentence, in which names stand between backticks.
pub struct Item {
    pub sign: Sign,
    pub text: String,
    /// Lesser lines beneath it.
    pub details: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Gain,
    Loss,
    /// Something bad comes.
    BadGain,
    /// Something bad goes.
    GoodLoss,
    Change,
    Alarm,
    Doubt,
    None,
}

impl Sign {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Gain | Self::BadGain => "+ ",
            Self::Loss | Self::GoodLoss => "- ",
            Self::Change => "~ ",
            Self::Alarm => "! ",
            Self::Doubt => "? ",
            Self::None => "",
        }
    }

    pub fn style(self) -> Style {
        match self {
            Self::Gain | Self::GoodLoss => GREEN,
            Self::Loss | Self::BadGain | Self::Alarm => RED,
            Self::Change | Self::Doubt => YELLOW,
            Self::None => PLAIN,
        }
    }
}

impl Item {
    pub fn new(sign: Sign, text: impl ToString) -> Self {
        Self { sign, text: text.to_string(), details: Vec::new() }
    }
}

impl Block {
    /// `None` if there are no items.
    pub fn new(title: impl Into<String>, items: impl IntoIterator<Item = Item>) -> Option<Self> {
        Some(Self { title: title.into(), items: items.into_iter().collect() }).filter(|block| !block.items.is_empty())
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", paint(BOLD, &self.title))?;
        for Item { sign, text, details } in &self.items {
            writeln!(out, "  {}{}", paint(sign.style(), sign.symbol()), paint(PLAIN, text))?;
            for detail in details {
                writeln!(out, "      {}", paint(DIM, detail))?;
            }
        }
        Ok(())
    }
}
