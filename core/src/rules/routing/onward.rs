//! Where a message goes from one exchange.

/// The header that lists further routing keys. At each exchange, a message passes a binding if any of its keys does.
pub const CC: &str = "CC";

/// The same as [`CC`], except that no consumer sees it.
pub const BCC: &str = "BCC";

/// Where a message goes from an exchange. `Way` and `Exchange` are how the caller names bindings and exchanges.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Onward<Way, Exchange> {
    /// Along the bindings that it passes, even if none of them leads to a queue in the end.
    Bound(Vec<Way>),
    /// To the exchange's alternate, with the same keys.
    Alternate(Exchange),
    /// No further.
    Nowhere,
}

impl<Way, Exchange> Onward<Way, Exchange> {
    /// Decides by the bindings that the message passes here, whatever becomes of it at other exchanges.
    pub fn of(passed: Vec<Way>, alternate: Option<Exchange>) -> Self {
        if passed.is_empty() { alternate.map_or(Self::Nowhere, Self::Alternate) } else { Self::Bound(passed) }
    }
}
