//! Assigns dense ids to distinct strings, in order of first appearance.
//!
//! Cache misses dominate in a large table. So a slot stores a short string inline with its id, and the slots of a whole
//! batch are prefetched. Only rows that their home slot does not resolve are probed one by one.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use datafusion::arrow::array::{Array, ArrayBuilder, ArrayRef, StringViewArray, StringViewBuilder};
use datafusion::common::hash_utils::RandomState;
use prefetch_index::prefetch_index;

use crate::views::INLINE_BYTES;

/// Keeps the table sparse enough that most strings are in their home slot.
const SLOTS_PER_TEXT: usize = 2;
const UNRESOLVED: usize = usize::MAX;

/// A short string's Arrow view. Its length needs only the lowest 4 of the 32 length bits. Other values of those 4 tag
/// long, NULL and free keys, and in a slot the remaining 28 bits hold the id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u128);

impl Key {
    const LONG: u128 = 13;
    const NULL: Self = Self(14);
    const FREE: Self = Self(15);
    const ID_SHIFT: u32 = 4;
    const ID_BITS: u128 = (u32::MAX << Self::ID_SHIFT) as u128;

    /// Two long strings may collide on this key.
    fn of_long_text(hash: u64) -> Self {
        Self(u128::from(hash) << 64 | Self::LONG)
    }

    fn is_long(self) -> bool {
        self.0 as u32 == Self::LONG as u32
    }

    fn with_id(self, id: usize) -> Self {
        Self(self.0 | (id as u128) << Self::ID_SHIFT)
    }

    fn id(self) -> usize {
        (self.0 as u32 >> Self::ID_SHIFT) as usize
    }

    fn holds(self, key: Self) -> bool {
        self.0 & !Self::ID_BITS == key.0
    }
}

/// Holds up to 2^28 strings.
#[derive(Default)]
pub(super) struct StringInterner<Hasher = RandomState> {
    /// Open addressing with linear probing. The length is a power of two.
    slots: Vec<Key>,
    /// `keys` and `texts` are indexed by id.
    keys: Vec<Key>,
    texts: StringViewBuilder,
    hasher: Hasher,
}

impl<Hasher: BuildHasher> StringInterner<Hasher> {
    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn size(&self) -> usize {
        (self.slots.len() + self.keys.capacity()) * size_of::<Key>() + self.texts.allocated_size()
    }

    pub(super) fn intern(&mut self, texts: &StringViewArray) -> Vec<usize> {
        self.reserve(texts.len());
        let keys = self.keys_of(texts);
        let fetch_home = |&key| {
            let home = self.home(key);
            prefetch_index(&self.slots, home);
            home
        };
        let homes: Vec<usize> = keys.iter().map(fetch_home).collect();
        let guess = |(&key, &home): (&Key, &usize)| {
            let slot = self.slots[home];
            select_unpredictable(slot.holds(key) & !key.is_long(), slot.id(), UNRESOLVED)
        };
        let mut ids: Vec<usize> = keys.iter().zip(&homes).map(guess).collect();
        for (row, id) in ids.iter_mut().enumerate().filter(|(_, id)| **id == UNRESOLVED) {
            *id = self.find(keys[row], homes[row], texts.is_valid(row).then(|| texts.value(row)));
        }
        ids
    }

    /// All strings, indexed by id.
    pub(super) fn into_strings(mut self) -> ArrayRef {
        ArrayBuilder::finish(&mut self.texts)
    }

    fn keys_of(&self, texts: &StringViewArray) -> Vec<Key> {
        let key = |(row, &view): (usize, &u128)| match view as u32 as usize {
            _ if texts.is_null(row) => Key::NULL,
            ..=INLINE_BYTES => Key(view),
            _ => Key::of_long_text(self.hasher.hash_one(texts.value(row))),
        };
        texts.views().iter().enumerate().map(key).collect()
    }

    fn find(&mut self, key: Key, home: usize, text: Option<&str>) -> usize {
        let is_same_text = |slot: Key| text.map(str::as_bytes) == Some(self.texts.get_value(slot.id()));
        let place = self.search(home, |slot| slot.holds(key) && (!key.is_long() || is_same_text(slot)));
        if self.slots[place] == Key::FREE {
            self.slots[place] = key.with_id(self.len());
            self.keys.push(key);
            self.texts.append_option(text);
        }
        self.slots[place].id()
    }

    /// The first slot from `place` on that is wanted or free.
    fn search(&self, mut place: usize, is_wanted: impl Fn(Key) -> bool) -> usize {
        while self.slots[place] != Key::FREE && !is_wanted(self.slots[place]) {
            place = (place + 1) & (self.slots.len() - 1);
        }
        place
    }

    fn home(&self, key: Key) -> usize {
        self.hasher.hash_one(key) as usize & (self.slots.len() - 1)
    }

    /// Rehashes in id order, so that the earliest strings, which tend to be the most common, keep their home slots.
    fn reserve(&mut self, more: usize) {
        let wanted = (self.len() + more) * SLOTS_PER_TEXT;
        if wanted <= self.slots.len() {
            return;
        }
        self.slots = vec![Key::FREE; wanted.next_power_of_two()];
        for (id, &key) in self.keys.iter().enumerate() {
            let place = self.search(self.home(key), |_| false);
            self.slots[place] = key.with_id(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::hash::{BuildHasherDefault, Hasher};

    use datafusion::arrow::array::AsArray;

    use super::*;

    #[derive(Default)]
    struct AlwaysColliding;

    impl Hasher for AlwaysColliding {
        fn write(&mut self, _: &[u8]) {}

        fn finish(&self) -> u64 {
            u64::MAX
        }
    }

    fn check(mut interner: StringInterner<impl BuildHasher>, batches: usize) {
        let mut random = fastrand::Rng::with_seed(1);
        let mut seen = Vec::new();
        for _ in 0..batches {
            let mut text = |_| (random.u8(..20) > 0).then(|| random.u16(..900).to_string().repeat(random.usize(..8)));
            let texts: Vec<_> = (0..30).map(&mut text).collect();
            let ids = interner.intern(&texts.clone().into());
            seen.extend(texts.into_iter().zip(ids));
        }
        let texts = interner.into_strings();
        let texts: Vec<_> = texts.as_string_view().iter().collect();
        assert!(seen.iter().all(|(text, id)| texts[*id] == text.as_deref()));
        assert_eq!(HashSet::<_>::from_iter(&texts).len(), texts.len());
    }

    #[test]
    fn each_text_gets_one_id_however_the_table_grows() {
        check(StringInterner::<RandomState>::default(), 200);
    }

    #[test]
    fn texts_with_one_hash_are_told_apart() {
        check(StringInterner::<BuildHasherDefault<AlwaysColliding>>::default(), 30);
    }
}
