//! Which objects belong to an object.

use std::collections::HashMap;

use portwarden_model::ObjectRef;

/// Sorted lists, as most hold one object and a tree would reserve room for eleven.
#[derive(Default)]
pub struct Links(HashMap<ObjectRef, Vec<ObjectRef>>);

impl Links {
    /// Links two objects, unless they are linked already.
    pub fn insert(&mut self, from: ObjectRef, to: &ObjectRef) {
        let list = self.0.entry(from).or_insert_with(|| Vec::with_capacity(1));
        if let Err(position) = list.binary_search(to) {
            list.insert(position, to.clone());
        }
    }

    /// Undoes [`Self::insert`].
    pub fn remove(&mut self, from: &ObjectRef, to: &ObjectRef) {
        let Some(list) = self.0.get_mut(from) else { return };
        if let Ok(position) = list.binary_search(to) {
            list.remove(position);
        }
        if list.is_empty() {
            self.0.remove(from);
        }
    }

    /// The copy of this name that is kept here. A clone of it takes no more memory.
    pub fn name_of<'a>(&'a self, from: &'a ObjectRef) -> &'a ObjectRef {
        self.0.get_key_value(from).map_or(from, |(name, _)| name)
    }

    /// The objects that belong to `from`, in order.
    pub fn of(&self, from: &ObjectRef) -> &[ObjectRef] {
        self.0.get(from).map_or(&[], Vec::as_slice)
    }
}
