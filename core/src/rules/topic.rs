//! Which routing keys a binding of a direct or a topic exchange accepts.

use std::fmt;

/// A binding's key, read as its exchange reads it. `Text` is whatever the caller keeps strings in.
///
/// ```
/// use lagomorph_core::rules::KeyPattern;
///
/// assert!(KeyPattern::topic("order.#").matches("order"));
/// assert!(!KeyPattern::exact("order.#").matches("order.paid"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyPattern<Text> {
    text: Text,
    /// False when the text is the one key that matches, even if it holds `*` or `#`.
    is_wild: bool,
}

/// One word of a [`KeyPattern`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Token<'a> {
    /// A word that stands for itself.
    Word(&'a str),
    /// `*`, which stands for one word.
    One,
    /// `#`, which stands for any number of words.
    Many,
}

/// The words of a routing key. The empty key has none, and any other keeps its empty ones.
#[inline]
pub fn words(key: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    Words { rest: Some(key).filter(|key| !key.is_empty()) }
}

/// For short words, a plain scan of the bytes beats each way in which `str::split` searches.
#[derive(Clone)]
struct Words<'a> {
    rest: Option<&'a str>,
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let rest = self.rest.take()?;
        let Some(dot) = rest.bytes().position(|byte| byte == b'.') else { return Some(rest) };
        self.rest = Some(&rest[dot + 1..]);
        Some(&rest[..dot])
    }
}

impl<'a> DoubleEndedIterator for Words<'a> {
    #[inline]
    fn next_back(&mut self) -> Option<&'a str> {
        let rest = self.rest.take()?;
        let Some(dot) = rest.bytes().rposition(|byte| byte == b'.') else { return Some(rest) };
        self.rest = Some(&rest[..dot]);
        Some(&rest[dot + 1..])
    }
}

/// Whether a topic exchange would read some word of this binding key as a wildcard.
#[inline]
pub fn has_wildcard(text: &str) -> bool {
    text.as_bytes().split(|byte| *byte == b'.').any(|word| matches!(word, b"*" | b"#"))
}

impl<Text: AsRef<str>> KeyPattern<Text> {
    /// One key, in which `*` and `#` are plain text.
    pub fn exact(key: Text) -> Self {
        Self { text: key, is_wild: false }
    }

    /// The key of a binding on a topic exchange.
    pub fn topic(text: Text) -> Self {
        Self { is_wild: has_wildcard(text.as_ref()), text }
    }

    /// The pattern as it is written.
    pub fn text(&self) -> &str {
        self.text.as_ref()
    }

    /// Its one key, if it has no wildcard.
    pub fn as_exact(&self) -> Option<&Text> {
        (!self.is_wild).then_some(&self.text)
    }

    /// Its words and wildcards.
    pub fn tokens(&self) -> impl DoubleEndedIterator<Item = Token<'_>> + Clone {
        words(self.text()).map(|word| match word {
            "*" if self.is_wild => Token::One,
            "#" if self.is_wild => Token::Many,
            word => Token::Word(word),
        })
    }

    /// Whether every key matches.
    pub fn matches_everything(&self) -> bool {
        self.is_wild && self.tokens().all(|token| token == Token::Many)
    }

    /// Whether it says anything about a key but its length.
    pub fn names_a_word(&self) -> bool {
        !self.is_wild || self.tokens().any(|token| matches!(token, Token::Word(_)))
    }

    /// Whether a message with this key passes.
    pub fn matches(&self, key: &str) -> bool {
        if self.is_wild { self.swallows(words(key).map(Token::Word), covers) } else { self.text() == key }
    }

    /// A quick test that it matches every key that `other` does. It may say no when it does.
    pub fn plainly_covers(&self, other: &Self) -> bool {
        if self.is_wild { self.swallows(other.tokens(), covers) } else { !other.is_wild && self.text() == other.text() }
    }

    /// A quick test on the words before the first `#` and after the last. It may say yes when no key matches both.
    pub fn may_overlap(&self, other: &Self) -> bool {
        if !self.is_wild {
            return other.matches(self.text());
        }
        if !other.is_wild {
            return self.matches(other.text());
        }
        starts_agree(self.tokens(), other.tokens()) && starts_agree(self.tokens().rev(), other.tokens().rev())
    }

    /// Whether some key matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let has_many = |pattern: &Self| pattern.tokens().any(|token| token == Token::Many);
        match (has_many(self), has_many(other)) {
            // The `#` of each takes whatever the other asks for in the middle, so only the ends can disagree.
            (true, true) => self.may_overlap(other),
            (_, false) => self.swallows(other.tokens(), can_agree),
            (false, true) => other.swallows(self.tokens(), can_agree),
        }
    }

    /// The key that has `filler` for each `*`. A `#` gets it too if `fill_many`, and otherwise stands for no word.
    pub fn filled(&self, filler: &str, fill_many: bool) -> String {
        let mut words = Vec::new();
        for token in self.tokens() {
            match token {
                Token::Word(word) => words.push(word),
                Token::Many if !fill_many => {}
                Token::One | Token::Many => words.push(filler),
            }
        }
        words.join(".")
    }

    /// Whether its tokens can be laid over `rest`, so that each `#` takes any stretch and each other token one that `fits`.
    ///
    /// Only the latest `#` is ever retried, so the cost is at most the product of the two lengths.
    fn swallows<'a>(
        &self,
        mut rest: impl Iterator<Item = Token<'a>> + Clone,
        fits: impl Fn(Token<'_>, Token<'_>) -> bool,
    ) -> bool {
        let mut tokens = self.tokens();
        let mut retry = None;
        loop {
            let token = tokens.next();
            if token == Some(Token::Many) {
                retry = Some((tokens.clone(), rest.clone()));
                continue;
            }
            match (token, rest.next(), &mut retry) {
                (None, None, _) => return true,
                (Some(own), Some(other), _) if fits(own, other) => {}
                (_, Some(_), Some((after_many, unswallowed))) => {
                    unswallowed.next();
                    tokens = after_many.clone();
                    rest = unswallowed.clone();
                }
                _ => return false,
            }
        }
    }
}

/// Whether a word or a `*` takes every word that `other` stands for.
#[inline]
fn covers(own: Token<'_>, other: Token<'_>) -> bool {
    own == other || (own == Token::One && other != Token::Many)
}

/// Whether one word can satisfy both tokens.
#[inline]
fn can_agree(own: Token<'_>, other: Token<'_>) -> bool {
    !matches!((own, other), (Token::Word(one), Token::Word(another)) if one != another)
}

/// Whether two patterns can match the same words, up to the first `#` in either.
fn starts_agree<'a>(mut own: impl Iterator<Item = Token<'a>>, mut other: impl Iterator<Item = Token<'a>>) -> bool {
    loop {
        match (own.next(), other.next()) {
            (Some(Token::Many), _) | (_, Some(Token::Many)) | (None, None) => return true,
            (Some(own), Some(other)) if can_agree(own, other) => {}
            _ => return false,
        }
    }
}

impl<Text: AsRef<str>> fmt::Display for KeyPattern<Text> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text() {
            "" => f.write_str("the empty key"),
            text if !self.is_wild && has_wildcard(text) => write!(f, "literally `{text}`"),
            text => write!(f, "`{text}`"),
        }
    }
}
