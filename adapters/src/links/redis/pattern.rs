//! The regular expressions by which kombu's publishers route to a topic binding.
//!
//! kombu's own expression for a key misses some of what AMQP matches: its `#` needs the dots beside it, so `a.#` misses
//! `a`, and its `*` misses an empty word. A binding is therefore stored twice. One member is the one that kombu would
//! write, and the other has an exact expression. kombu sends a queue one copy however many members match.

use lagomorph_core::rules::{KeyPattern, Token};

/// The expressions, in Python's syntax, to store for a binding's key.
pub fn expressions_for(key: &str) -> Vec<String> {
    let pattern = KeyPattern::topic(key);
    // kombu leaves a `*` inside a word unescaped, where it would repeat a letter or not even compile.
    let is_misread = pattern.tokens().any(|token| matches!(token, Token::Word(word) if word.contains('*')));
    if is_misread {
        vec![exact(&pattern)]
    } else if pattern.as_exact().is_some() {
        vec![as_kombu_writes(&pattern)]
    } else {
        vec![as_kombu_writes(&pattern), exact(&pattern)]
    }
}

fn as_kombu_writes(pattern: &KeyPattern<&str>) -> String {
    let expression_of = |token| match token {
        Token::Word(word) => escaped(word),
        Token::One => r"[^\.]+".to_owned(),
        Token::Many => ".*?".to_owned(),
    };
    format!("^{}$", pattern.tokens().map(expression_of).collect::<Vec<_>>().join(r"\."))
}

fn exact(pattern: &KeyPattern<&str>) -> String {
    if pattern.matches_everything() {
        return "^".to_owned();
    }
    // The empty key has no words, and so matches nothing but `#`.
    let mut expression = r"(?s)^(?!\Z)".to_owned();
    let mut has_word = false;
    let mut previous = None;
    for token in pattern.tokens() {
        match token {
            Token::Many if previous == Some(Token::Many) => {}
            Token::Many if has_word => expression.push_str(r"(?:\..*)?"),
            Token::Many => expression.push_str(r"(?:.*\.)?"),
            Token::One | Token::Word(_) => {
                if has_word {
                    expression.push_str(r"\.");
                }
                match token {
                    Token::Word(word) => expression.push_str(&escaped(word)),
                    _ => expression.push_str("[^.]*"),
                }
                has_word = true;
            }
        }
        previous = Some(token);
    }
    expression + r"\Z"
}

fn escaped(word: &str) -> String {
    let mut text = String::new();
    for letter in word.chars() {
        match letter {
            '\0' => text.push_str(r"\000"),
            _ if letter.is_alphanumeric() || letter == '#' => text.push(letter),
            _ => text.extend(['\\', letter]),
        }
    }
    text
}
