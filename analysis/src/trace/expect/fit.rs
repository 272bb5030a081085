//! The key that a pattern matches, and that differs from another in the fewest words.

use lagomorph_core::rules::words;

use crate::keys::{Pattern, Token};

/// Stands for a word that may be any.
const ANY_WORD: &str = "x";

/// What it costs to drop a word or to add any, and a little more, to bring in one that the key may have elsewhere.
const ANY_CHANGE: usize = 2;
const NAMED_WORD: usize = 3;

/// What to do with the next token and the next word.
#[derive(Clone, Copy)]
enum Move {
    /// The token takes the word, which it may have to replace.
    Pair,
    /// A `#` takes the word, and may take more.
    Swallow,
    DropWord,
    /// The token gets a word of its own, unless it is a `#`.
    AddWord,
}

pub(super) fn nearest_key(pattern: &Pattern, key: &str) -> String {
    if let Some(exact) = pattern.as_exact() {
        return exact.to_string();
    }
    let tokens = Vec::from_iter(pattern.tokens());
    let words = Vec::from_iter(words(key));
    // For each rest of the pattern and of the key, the fewest changes and the first move to make.
    let mut best = vec![vec![(0, None); words.len() + 1]; tokens.len() + 1];
    for at in (0..=tokens.len()).rev() {
        for word in (0..=words.len()).rev() {
            let mut moves = Vec::new();
            match (tokens.get(at), words.get(word)) {
                (Some(Token::Many), Some(_)) => moves.push((best[at][word + 1].0, Some(Move::Swallow))),
                (Some(token), Some(own)) => {
                    let is_replaced = matches!(token, Token::Word(wanted) if wanted != own);
                    moves.push((best[at + 1][word + 1].0 + if is_replaced { NAMED_WORD } else { 0 }, Some(Move::Pair)));
                }
                _ => {}
            }
            moves.extend(
                tokens.get(at).map(|token| (best[at + 1][word].0 + cost_of_adding(token), Some(Move::AddWord))),
            );
            moves.extend(words.get(word).map(|_| (best[at][word + 1].0 + ANY_CHANGE, Some(Move::DropWord))));
            best[at][word] = moves.into_iter().min_by_key(|(cost, _)| *cost).unwrap_or_default();
        }
    }
    let mut fitted = Vec::new();
    let (mut at, mut word) = (0, 0);
    while let Some(next) = best[at][word].1 {
        match (next, tokens.get(at)) {
            (Move::Pair | Move::AddWord, Some(Token::Word(wanted))) => fitted.push(*wanted),
            (Move::Pair | Move::Swallow, _) => fitted.push(words[word]),
            (Move::AddWord, Some(Token::One)) => fitted.push(ANY_WORD),
            _ => {}
        }
        at += usize::from(matches!(next, Move::Pair | Move::AddWord));
        word += usize::from(!matches!(next, Move::AddWord));
    }
    fitted.join(".")
}

fn cost_of_adding(token: &Token<'_>) -> usize {
    match token {
        Token::Many => 0,
        Token::One => ANY_CHANGE,
        Token::Word(_) => NAMED_WORD,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("order.*.paid", "order.eu.payed", "order.eu.paid")]
    #[case("order.*.paid", "order.paid", "order.x.paid")]
    #[case("order.*", "order.eu.paid", "order.eu")]
    #[case("#.sales", "1.eu", "1.eu.sales")]
    #[case("a.#.b", "", "a.b")]
    fn it_keeps_as_much_of_the_key_as_it_can(#[case] pattern: &str, #[case] key: &str, #[case] nearest: &str) {
        assert_eq!(nearest_key(&Pattern::topic(pattern.into()), key), nearest);
    }
}
