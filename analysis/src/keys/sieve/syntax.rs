//! Rewrites the usual lookaheads, such as `^(?!amq\.)`, as expressions of their own, which an automaton can take.

/// An expression without lookaheads, and whether a text must match it or must not.
#[derive(Clone)]
pub(super) struct Test {
    pub text: String,
    pub is_wanted: bool,
}

/// A text matches the expression if it passes all the tests of any branch.
pub(super) fn branches(expression: &str) -> Option<Vec<Vec<Test>>> {
    if !expression.contains("(?!") && !expression.contains("(?=") {
        return Some(vec![vec![Test { text: expression.into(), is_wanted: true }]]);
    }
    // A flag such as `(?i)` reaches into the later branches, so those cannot be taken apart.
    let mut after_brackets = expression.split("(?").skip(1);
    if after_brackets.any(|rest| !rest.starts_with(['!', '=', ':'])) {
        return None;
    }
    let mut branches = Vec::new();
    let mut rest = expression;
    while let Some(bar) = find_outside_brackets(rest, '|') {
        branches.push(tests_of(&rest[..bar])?);
        rest = &rest[bar + 1..];
    }
    branches.push(tests_of(rest)?);
    Some(branches)
}

/// Only the lookaheads right after a `^` are taken out. Any other stays, and then fails to compile.
fn tests_of(branch: &str) -> Option<Vec<Test>> {
    let Some(mut rest) = branch.strip_prefix('^') else {
        return Some(vec![Test { text: branch.into(), is_wanted: true }]);
    };
    let mut tests = Vec::new();
    while let Some(inside) = rest.strip_prefix("(?!").or_else(|| rest.strip_prefix("(?=")) {
        let end = find_outside_brackets(inside, ')')?;
        tests.push(Test { text: format!("^(?:{})", &inside[..end]), is_wanted: rest.starts_with("(?=") });
        rest = &inside[end + 1..];
    }
    tests.push(Test { text: format!("^(?:{rest})"), is_wanted: true });
    Some(tests)
}

/// The offset of the first such character that is not escaped, in a class or in a group.
fn find_outside_brackets(text: &str, wanted: char) -> Option<usize> {
    let mut characters = text.char_indices();
    let mut depth = 0_usize;
    let mut in_class = false;
    while let Some((offset, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            ']' => in_class = false,
            _ if in_class => {}
            _ if character == wanted && depth == 0 => return Some(offset),
            '[' => in_class = true,
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}
