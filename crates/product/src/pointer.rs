//! Between JSON pointers, in which the renderer names fields, and places in the text.

use jsonptr::{Pointer, PointerBuf, Token};
use portwarden_manifest::{Node, Step};
use portwarden_model::Span;

/// A path as a JSON pointer.
pub(crate) fn pointer(path: &[Step]) -> String {
    let token = |step: &Step| match step {
        Step::Key(key) => Token::new(key.to_string()),
        Step::Index(index) => Token::from(*index),
    };
    PointerBuf::from_tokens(path.iter().map(token)).to_string()
}

/// The place of the value at a JSON pointer, or of its nearest ancestor. A whole block is shown by its key.
pub fn span_at(root: Node, pointer: &str) -> Option<Span> {
    let (mut node, mut key) = (root, root.key("kind"));
    for token in Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens) {
        let name = token.decoded();
        let child = match name.parse() {
            Ok(index) if node.is_sequence() => node.at(index),
            _ => node.get(&name),
        };
        if !child.exists() {
            break;
        }
        (node, key) = (child, node.key(&name));
    }
    let first_key = || node.entries().next().and_then(|(name, _)| node.key(name).span());
    if node.is_mapping() || node.is_sequence() {
        key.span().or_else(first_key).or(node.span())
    } else {
        node.span()
    }
}
