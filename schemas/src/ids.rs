//! Ids are text and come back exactly as they came.

use std::fmt;
use std::hash::{Hash, Hasher};

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        pub struct $name(#[schemars(with = "String")] CompactString);

        impl $name {
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }

            #[inline]
            pub fn as_bytes(&self) -> &[u8] {
                self.0.as_bytes()
            }
        }

        // The derived one is not inlined, and lookups by id are much of a list's cost.
        impl Hash for $name {
            #[inline]
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.as_str().hash(state);
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

text_id!(
    /// Who acted.
    UserId
);
text_id!(
    /// What was acted on.
    ItemId
);
text_id!(
    /// The kind of an action, such as `view` or `buy`.
    Action
);
text_id!(
    /// The producer's id for an event, which makes sending it twice harmless.
    EventId
);

/// A partition of the internal topic, and so a fixed share of the users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Shard(pub i32);

impl Shard {
    pub fn of(user: &UserId, shards: i32) -> Self {
        Self::of_key(user.as_bytes(), shards)
    }

    /// The partition that Kafka's Java client picks for a key.
    pub fn of_key(key: &[u8], shards: i32) -> Self {
        Self((murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7fff_ffff) as i32 % shards)
    }

    pub fn all(shards: i32) -> impl Iterator<Item = Self> {
        (0..shards).map(Self)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
