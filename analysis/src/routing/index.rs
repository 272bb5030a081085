//! A trie over one exchange's binding keys, so that a lookup does not scan them all.

use crate::keys::{Pattern, Token};
use crate::text::Map;
use crate::topology::BindingId;

pub(super) struct Index {
    nodes: Vec<Branch>,
    by_word: Map<(usize, Box<str>), usize>,
}

#[derive(Default)]
struct Branch {
    children: Vec<usize>,
    star: Option<usize>,
    ending: Vec<BindingId>,
    /// Bindings whose first `#` is here. Their rest is not indexed.
    open: Vec<BindingId>,
}

impl Index {
    pub fn new(bindings: impl Iterator<Item = (BindingId, Pattern)>) -> Self {
        let mut index = Self { nodes: vec![Branch::default()], by_word: Map::default() };
        for (id, pattern) in bindings {
            let before_many = pattern.tokens().take_while(|token| *token != Token::Many);
            let at = before_many.fold(0, |at, token| index.child(at, token));
            let node = &mut index.nodes[at];
            if pattern.tokens().any(|token| token == Token::Many) { &mut node.open } else { &mut node.ending }.push(id);
        }
        index
    }

    fn child(&mut self, parent: usize, token: Token<'_>) -> usize {
        let new = self.nodes.len();
        let child = match token {
            Token::Word(word) => *self.by_word.entry((parent, word.into())).or_insert(new),
            _ => *self.nodes[parent].star.get_or_insert(new),
        };
        if child == new {
            self.nodes[parent].children.push(new);
            self.nodes.push(Branch::default());
        }
        child
    }

    /// Every binding that may share a key with the pattern, in order.
    pub fn candidates(&self, pattern: &Pattern) -> Vec<BindingId> {
        let tokens: Vec<_> = pattern.tokens().collect();
        let (mut found, mut pending) = (Vec::new(), vec![(0, 0)]);
        while let Some((at, depth)) = pending.pop() {
            let node = &self.nodes[at];
            found.extend(&node.open);
            match tokens.get(depth) {
                None => found.extend(&node.ending),
                Some(Token::Word(word)) => {
                    let children = self.by_word.get(&(at, (*word).into())).copied().into_iter().chain(node.star);
                    pending.extend(children.map(|child| (child, depth + 1)));
                }
                Some(Token::One) => pending.extend(node.children.iter().map(|&child| (child, depth + 1))),
                Some(Token::Many) => {
                    found.extend(&node.ending);
                    pending.extend(node.children.iter().map(|&child| (child, depth)));
                }
            }
        }
        found.sort_unstable();
        found
    }
}
