//! The envelope of everything that nextact stores: tag, version, payload, checksum.
//!
//! bincode is unmaintained, so this is the only module that names it.

use bincode::config::Config;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

/// A type that outlives the process. Changing its fields needs a new `VERSION` and a migration.
pub trait Format: Serialize + DeserializeOwned {
    /// What to call it in a message.
    const NAME: &str;
    const TAG: [u8; 4];
    const VERSION: u16;
    /// The earliest version that [`migrate`](Self::migrate) reads.
    const OLDEST: u16 = Self::VERSION;

    /// Reads the payload of an earlier version. By default it deserializes as the present one does.
    fn migrate(_version: u16, payload: &[u8]) -> Option<Self> {
        unpack(payload)
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = [&Self::TAG[..], &Self::VERSION.to_le_bytes()].concat();
        pack(self, &mut bytes);
        let checksum = xxh3_64(&bytes);
        bytes.extend(checksum.to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let name = Self::NAME;
        if !bytes.starts_with(&Self::TAG) {
            return Err(FormatError::Foreign { name });
        }
        let damaged = || FormatError::Damaged { name };
        let (checked, checksum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        if xxh3_64(checked) != u64::from_le_bytes(*checksum) {
            return Err(damaged());
        }
        let (version, payload) = checked
            .get(Self::TAG.len()..)
            .and_then(<[u8]>::split_first_chunk)
            .ok_or_else(damaged)?;
        let found = u16::from_le_bytes(*version);
        if found < Self::OLDEST {
            return Err(FormatError::Foreign { name });
        }
        if found > Self::VERSION {
            return Err(FormatError::Newer { name, found, known: Self::VERSION });
        }
        if found == Self::VERSION { unpack(payload) } else { Self::migrate(found, payload) }
            .ok_or_else(damaged)
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FormatError {
    #[error("this is not a nextact {name}")]
    Foreign { name: &'static str },
    #[error("the {name} is damaged or cut short: its checksum does not match")]
    Damaged { name: &'static str },
    #[error(
        "the {name} has format version {found} and this nextact reads {known}; upgrade nextact"
    )]
    Newer { name: &'static str, found: u16, known: u16 },
}

fn config() -> impl Config {
    bincode::config::standard()
}

/// Appends a bare value, for places that have a version and a checksum of their own.
pub fn pack<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(value, bytes, config())
        .expect("our types encode, and a Vec takes any write");
}

/// The same in every process, for equal values that hold no hash map.
pub fn digest(value: &impl Serialize) -> u64 {
    let mut bytes = Vec::with_capacity(256);
    pack(value, &mut bytes);
    xxh3_64(&bytes)
}

pub fn unpack<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    unpack_start(bytes).map(|(value, _)| value)
}

/// The value that `bytes` begin with, and the rest.
pub fn unpack_start<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let (value, length) = bincode::serde::borrow_decode_from_slice(bytes, config()).ok()?;
    Some((value, &bytes[length..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, serde::Deserialize)]
    struct Note<const VERSION: u16>(String);

    impl<const VERSION: u16> Format for Note<VERSION> {
        const NAME: &str = "note";
        const TAG: [u8; 4] = *b"NOTE";
        const VERSION: u16 = VERSION;
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_refused() {
        let note = Note::<1>("hello".into());
        let bytes = note.encode();
        assert_eq!(Note::decode(&bytes), Ok(note));
        for bit in 0..bytes.len() * 8 {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(Note::<1>::decode(&flipped).is_err());
            assert!(Note::<1>::decode(&bytes[..bit / 8]).is_err());
        }
    }

    #[test]
    fn a_newer_version_asks_for_an_upgrade() {
        let error = Note::<1>::decode(&Note::<2>("hello".into()).encode()).unwrap_err();
        assert_eq!(error, FormatError::Newer { name: "note", found: 2, known: 1 });
    }
}
