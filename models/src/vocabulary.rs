//! Text ids as dense codes. Codes ascend with the ids, so a tie by code is a tie by id.

use std::hash::Hash;

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Debug)]
pub(crate) struct Vocabulary<Id> {
    ids: Vec<Id>,
    codes: HashMap<Id, u32>,
}

impl<Id> Default for Vocabulary<Id> {
    fn default() -> Self {
        Self { ids: Vec::new(), codes: HashMap::default() }
    }
}

impl<Id: Clone + Ord + Hash> Vocabulary<Id> {
    pub fn of(ids: Vec<Id>) -> Self {
        let codes = ids.iter().cloned().zip(0..).collect();
        Self { ids, codes }
    }

    /// Codes are in order of arrival until [`Self::sorted`].
    pub fn intern(&mut self, id: &Id) -> u32 {
        self.code(id).unwrap_or_else(|| {
            let code = self.ids.len() as u32;
            self.ids.push(id.clone());
            self.codes.insert(id.clone(), code);
            code
        })
    }

    /// The same ids in order, and the new code for each old one.
    pub fn sorted(self) -> (Self, Vec<u32>) {
        let mut ids = self.ids.clone();
        ids.sort_unstable();
        let sorted = Self::of(ids);
        let recoded = self.ids.iter().map(|id| sorted.codes[id]).collect();
        (sorted, recoded)
    }

    #[inline]
    pub fn code(&self, id: &Id) -> Option<u32> {
        self.codes.get(id).copied()
    }

    /// All unknown ids share the code after the last.
    pub fn code_or_next(&self, id: &Id) -> u32 {
        self.code(id).unwrap_or(self.ids.len() as u32)
    }

    pub fn ids(&self) -> &[Id] {
        &self.ids
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }
}

impl<Id: PartialEq> PartialEq for Vocabulary<Id> {
    fn eq(&self, other: &Self) -> bool {
        self.ids == other.ids
    }
}

impl<Id: Serialize> Serialize for Vocabulary<Id> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.ids.serialize(serializer)
    }
}

impl<'de, Id: Deserialize<'de> + Clone + Ord + Hash> Deserialize<'de> for Vocabulary<Id> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::of)
    }
}
