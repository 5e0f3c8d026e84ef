//! The secret that a cluster's servers share, and the signatures that are made with it.
//!
//! `FILE` signs. `FILE.new` and `FILE.old`, if they exist, are accepted as well, so that the secret can be changed on
//! one machine after another. All three are read again every second.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, thread};

use dfs_types::{Error, Result};
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::RwLock;
use sha2::Sha256;
use subtle::ConstantTimeEq;

const SECRET_BYTES: std::ops::RangeInclusive<usize> = 16..=4096;
const ALSO_ACCEPTED: [&str; 2] = ["new", "old"];
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

pub type Signature = [u8; 32];
type Key = Hmac<Sha256>;

/// Domain separation: a signature made for one purpose is invalid for any other.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Purpose {
    Token = 1,
    BlockToken = 2,
}

#[derive(Clone)]
pub struct Secret(Arc<Keyring>);

struct Keyring {
    path: PathBuf,
    /// The signing key comes first.
    keys: RwLock<Vec<Key>>,
}

impl Secret {
    /// Reads the file, and reloads it for as long as a clone lives.
    pub fn open(path: &Path) -> Result<Self> {
        let keyring = Arc::new(Keyring { path: path.to_owned(), keys: RwLock::new(read_keys(path)?) });
        let weak = Arc::downgrade(&keyring);
        let reloader = thread::Builder::new().name("secret".to_owned()).spawn(move || reload_periodically(&weak));
        reloader.map_err(|error| Error::Internal { reason: format!("cannot start a thread: {error}") })?;
        Ok(Self(keyring))
    }

    /// Generates the contents of a new secret file.
    pub fn generate() -> Result<String> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| Error::Internal { reason: format!("no random bytes: {error}") })?;
        Ok(hex::encode(bytes) + "\n")
    }

    /// Every file that holds a secret, or may do so during a rotation.
    pub fn files(&self) -> Vec<PathBuf> {
        [self.0.path.clone()].into_iter().chain(also_accepted(&self.0.path)).collect()
    }

    pub fn sign(&self, purpose: Purpose, message: &[u8]) -> Signature {
        sign(&self.0.keys.read()[0], purpose, message)
    }

    /// One for each accepted secret, for a protocol in which the peer proves a signature without sending it.
    pub fn signatures(&self, purpose: Purpose, message: &[u8]) -> Vec<Signature> {
        self.0.keys.read().iter().map(|key| sign(key, purpose, message)).collect()
    }

    pub fn verify(&self, purpose: Purpose, message: &[u8], signature: &[u8]) -> bool {
        self.signatures(purpose, message).iter().any(|expected| expected.ct_eq(signature).into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Secret").field(&self.0.path).finish()
    }
}

fn sign(key: &Key, purpose: Purpose, message: &[u8]) -> Signature {
    key.clone().chain_update([purpose as u8]).chain_update(message).finalize().into_bytes().into()
}

fn reload_periodically(keyring: &Weak<Keyring>) {
    let mut last_error = None;
    while let Some(keyring) = keyring.upgrade() {
        match read_keys(&keyring.path) {
            Ok(keys) => {
                *keyring.keys.write() = keys;
                last_error = None;
            }
            Err(error) => {
                if last_error.as_ref() != Some(&error) {
                    tracing::warn!(%error, "keeping the secrets that were read before");
                }
                last_error = Some(error);
            }
        }
        thread::sleep(RELOAD_INTERVAL);
    }
}

fn also_accepted(path: &Path) -> [PathBuf; 2] {
    ALSO_ACCEPTED.map(|extension| path.with_added_extension(extension))
}

fn read_keys(path: &Path) -> Result<Vec<Key>> {
    let unusable = |path: &Path, error| Error::InvalidArgument {
        reason: format!("{}: cannot read the secret: {error}", path.display()),
    };
    let mut keys = vec![read_key(path).map_err(|error| unusable(path, error))?];
    for other in also_accepted(path) {
        match read_key(&other) {
            Ok(key) => keys.push(key),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(unusable(&other, error)),
        }
    }
    Ok(keys)
}

/// Any bytes will do. White space around them does not count, since editors and `echo` add it.
fn read_key(path: &Path) -> io::Result<Key> {
    let mut bytes = Vec::new();
    File::open(path)?.take(2 * *SECRET_BYTES.end() as u64).read_to_end(&mut bytes)?;
    if !SECRET_BYTES.contains(&bytes.trim_ascii().len()) {
        let (least, most) = (SECRET_BYTES.start(), SECRET_BYTES.end());
        return Err(io::Error::other(format!("it must have {least} to {most} bytes; `dfs secret create` makes one")));
    }
    Ok(Key::new_from_slice(bytes.trim_ascii()).expect("HMAC takes a key of any length"))
}

#[cfg(test)]
pub(crate) mod tests {
    use std::fs;

    use super::*;

    /// A secret with these contents, whose file is gone.
    pub(crate) fn secret(contents: &str) -> Secret {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("secret"), contents).unwrap();
        Secret::open(&dir.path().join("secret")).unwrap()
    }

    #[test]
    fn a_signature_holds_for_one_secret_purpose_and_message() {
        let ours = secret("sixteen bytes ok");
        let signature = secret(" sixteen bytes ok\r\n").sign(Purpose::Token, b"hello");
        assert!(ours.verify(Purpose::Token, b"hello", &signature));
        assert!(!ours.verify(Purpose::BlockToken, b"hello", &signature));
        assert!(!ours.verify(Purpose::Token, b"hullo", &signature));
        assert!(
            !ours.verify(Purpose::Token, b"hello", &signature[..31]) && !ours.verify(Purpose::Token, b"hello", &[])
        );
        assert!(!secret("sixteen bytes OK").verify(Purpose::Token, b"hello", &signature));
    }

    #[test]
    fn a_file_that_cannot_be_a_secret_is_named() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("dfs.key");
        let error_message = || Secret::open(&path).unwrap_err().to_string();
        assert!(error_message().contains("dfs.key: cannot read the secret: No such file"));
        for contents in ["", "short\n\n\n\n\n\n\n\n\n\n\n\n", &"x".repeat(9000)] {
            fs::write(&path, contents).unwrap();
            assert!(error_message().contains("16 to 4096 bytes"));
        }
        fs::write(&path, Secret::generate().unwrap()).unwrap();
        fs::write(dir.path().join("dfs.key.old"), "").unwrap();
        assert!(error_message().contains("dfs.key.old: cannot read"));
    }
}
