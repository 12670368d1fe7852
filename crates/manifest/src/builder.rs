//! Assembles a tree from values in reading order.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use portwarden_model::SourceId;

use crate::error::Problem;
use crate::tree::{Place, Slot, Tree, Value};
use crate::{Document, MAX_DEPTH, scalar};

/// Up to this many keys, comparing each pair is faster than hashing.
const FEW_KEYS: usize = 24;

struct Open {
    is_mapping: bool,
    /// Where its children begin in `pending`.
    first: usize,
    offset: usize,
    /// The last key was `<<`.
    merging: bool,
}

pub(crate) struct Builder {
    tree: Tree,
    /// The children of all collections that are still open.
    pending: Vec<Slot>,
    open: Vec<Open>,
}

impl Builder {
    pub(crate) fn new(source: Option<SourceId>, text: &Arc<str>, bytes: usize) -> Self {
        let slots = Vec::with_capacity((bytes / 10).min(4096));
        let tree = Tree {
            source,
            text: Arc::clone(text),
            slots,
            decoded: String::new(),
            foreign: Vec::new(),
        };
        Self { tree, pending: Vec::with_capacity(64), open: Vec::with_capacity(16) }
    }

    pub(crate) fn depth(&self) -> usize {
        self.open.len()
    }

    /// A string that was written at `written`, perhaps in quotes.
    pub(crate) fn string(&mut self, string: &str, written: &Range<usize>) -> Value {
        let quote = usize::from(written.len() == string.len() + 2);
        let inner = written.start + quote..written.end - quote;
        if self.tree.text.as_bytes().get(inner.clone()) == Some(string.as_bytes()) {
            Value::Verbatim(inner.into())
        } else {
            self.tree.store_string(string)
        }
    }

    pub(crate) fn expects_key(&self) -> bool {
        let at_key = |open: &Open| {
            open.is_mapping && !open.merging && (self.pending.len() - open.first).is_multiple_of(2)
        };
        self.open.last().is_some_and(at_key)
    }

    /// Takes the next value as what a `<<` key merges.
    pub(crate) fn merge_next(&mut self) {
        if let Some(open) = self.open.last_mut() {
            open.merging = true;
        }
    }

    pub(crate) fn push(&mut self, mut slot: Slot) -> Result<(), Problem> {
        if self.open.last_mut().is_some_and(|open| std::mem::take(&mut open.merging)) {
            return self.merge(slot.value);
        }
        if !matches!(slot.value, Value::Verbatim(_) | Value::Decoded(_)) && self.expects_key() {
            slot.value = self.tree.store_string(&scalar::key_text(slot.value).ok_or(Problem::Key)?);
        }
        self.pending.push(slot);
        Ok(())
    }

    /// go-yaml assigns keys in order, so merged ones override those written before the `<<`.
    fn merge(&mut self, value: Value) -> Result<(), Problem> {
        let single = [Slot { value, place: Place::Nowhere }];
        let mappings =
            if let Value::Sequence(items) = value { self.tree.children(items) } else { &single };
        for mapping in mappings.iter().rev() {
            let Value::Mapping(entries) = mapping.value else { return Err(Problem::Merge) };
            self.pending.extend_from_slice(self.tree.children(entries));
        }
        Ok(())
    }

    pub(crate) fn open(&mut self, is_mapping: bool, offset: usize) -> Result<(), Problem> {
        if self.open.len() >= MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        self.open.push(Open { is_mapping, first: self.pending.len(), offset, merging: false });
        Ok(())
    }

    /// Ends the innermost collection, which the caller then pushes.
    pub(crate) fn close(&mut self, end: usize) -> Option<Slot> {
        let open = self.open.pop()?;
        if open.is_mapping {
            self.drop_overridden_keys(open.first);
        }
        let children = self.tree.store_children(self.pending.drain(open.first..));
        let value =
            if open.is_mapping { Value::Mapping(children) } else { Value::Sequence(children) };
        Some(Slot { value, place: Place::Here((open.offset..end.max(open.offset)).into()) })
    }

    /// Of two equal keys the last wins.
    fn drop_overridden_keys(&mut self, first: usize) {
        let (entries, _) = self.pending.get(first..).unwrap_or_default().as_chunks::<2>();
        let key = |[key, _]: &[Slot; 2]| self.tree.bytes(key.value);
        let repeats =
            |(index, entry)| entries.iter().take(index).any(|earlier| key(earlier) == key(entry));
        if entries.len() <= FEW_KEYS && !entries.iter().enumerate().any(repeats) {
            return;
        }
        let mut seen = HashSet::with_capacity(entries.len());
        let kept: Vec<_> =
            entries.iter().rev().filter(|entry| seen.insert(key(entry))).copied().collect();
        self.pending.truncate(first);
        self.pending.extend(kept.into_iter().rev().flatten());
    }

    /// `None` for an empty document.
    pub(crate) fn finish(mut self) -> Option<Document> {
        let root = self.pending.pop().filter(|root| !matches!(root.value, Value::Null))?;
        self.tree.slots.shrink_to_fit();
        Some(Document { tree: Arc::new(self.tree), root })
    }
}
