//! What a binding of a headers exchange means for messages whose headers are only partly known.

use lagomorph_core::model::Fields;
use lagomorph_core::rules::routing::{HeaderTest, Pair, is_death_header};

/// Whether a binding compares a header that dead-lettering adds.
pub(crate) fn reads_deaths(test: &HeaderTest<'_>) -> bool {
    test.pairs.iter().any(|(name, _)| is_death_header(name))
}

/// For each way to pass a binding that `headers` does not contradict, `kept` with the headers that this way needs.
///
/// Headers about deaths are taken to fit.
pub(crate) fn completions(test: &HeaderTest<'_>, headers: &Fields, kept: &Fields) -> Vec<Fields> {
    let mut completions = Vec::new();
    for pairs in test.alternatives() {
        let is_contradicted =
            |&(name, wanted): &Pair<'_>| headers.contains_key(name) && !test.holds((name, wanted), headers);
        if pairs.iter().any(is_contradicted) {
            continue;
        }
        let needed = pairs.iter().copied().filter(|(name, _)| !is_death_header(name));
        let all = needed.chain(kept.iter().map(|(name, value)| (name.as_str(), value)));
        completions.push(all.map(|(name, value)| (name, value.clone())).collect());
    }
    completions
}
