//! An index of objects by their owners.

use std::collections::HashMap;

use portwarden_model::ObjectRef;

use crate::links::Links;

/// A value for each of some objects, found by the object or by its owner.
pub struct Owned<V> {
    values: HashMap<ObjectRef, (ObjectRef, V)>,
    by_owner: Links,
}

impl<V> Default for Owned<V> {
    fn default() -> Self {
        Self { values: HashMap::new(), by_owner: Links::default() }
    }
}

impl<V> Owned<V> {
    /// Sets an object's owner and value, or removes it. Returns the owners that it had and has.
    pub fn set(&mut self, object: &ObjectRef, value: Option<(ObjectRef, V)>) -> Vec<ObjectRef> {
        let mut concerned = Vec::new();
        if let Some((owner, _)) = self.values.remove(object) {
            self.by_owner.remove(&owner, object);
            concerned.push(owner);
        }
        if let Some((owner, value)) = value {
            // Siblings share one copy of their owner's name.
            let owner = self.by_owner.name_of(&owner).clone();
            self.by_owner.insert(owner.clone(), object);
            self.values.insert(object.clone(), (owner.clone(), value));
            concerned.push(owner);
        }
        concerned
    }

    /// An object's owner and value.
    pub fn get(&self, object: &ObjectRef) -> Option<&(ObjectRef, V)> {
        self.values.get(object)
    }

    /// Every object, with its owner and value.
    pub fn all(&self) -> impl Iterator<Item = (&ObjectRef, &(ObjectRef, V))> {
        self.values.iter()
    }

    /// The objects of one owner, in order.
    pub fn of(&self, owner: &ObjectRef) -> impl Iterator<Item = (&ObjectRef, &V)> + use<'_, V> {
        let objects = self.by_owner.of(owner).iter();
        objects.filter_map(|object| Some((object, &self.values.get(object)?.1)))
    }
}
