//! The secret that the operator shares with the reloaders of one `Workload`.

use portwarden_model::{base64, hash::first_64_bits};
use ring::{
    hmac,
    rand::{SecureRandom, SystemRandom},
};

use super::hash::{ConfigHash, Digest};

/// Hashes configs and signs reports. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ReportKey([u8; 32]);

impl ReportKey {
    /// Its entry in the operator's Secret, and so its file's name.
    pub const ENTRY: &str = "key";

    /// A random key, unless the system has no randomness to give.
    pub fn generate() -> Option<Self> {
        let mut bytes = [0; 32];
        SystemRandom::new().fill(&mut bytes).ok().map(|()| Self(bytes))
    }

    /// `None` unless there are exactly 32 bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    /// What to store.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The name under which that content may be shown.
    pub fn hash(&self, digest: Digest) -> ConfigHash {
        let message = [b"hash\0".as_slice(), &digest.0.to_be_bytes()].concat();
        ConfigHash(first_64_bits(hmac::sign(&self.hmac(), &message).as_ref()))
    }

    pub(super) fn sign(&self, pod_uid: &str, report: &str) -> String {
        base64::encode(hmac::sign(&self.hmac(), signed_text(pod_uid, report).as_bytes()))
    }

    pub(super) fn has_signed(&self, pod_uid: &str, report: &str, signature: &str) -> bool {
        base64::decode(signature).is_some_and(|signature| {
            hmac::verify(&self.hmac(), signed_text(pod_uid, report).as_bytes(), &signature).is_ok()
        })
    }

    fn hmac(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.0)
    }
}

/// With the UID in it, one pod's report cannot be passed off as another's.
fn signed_text(pod_uid: &str, report: &str) -> String {
    format!("report\0{pod_uid}\0{report}")
}

#[cfg(test)]
impl ReportKey {
    pub(crate) const TEST: Self = Self([1; 32]);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An operator and a reloader of different releases must agree. The value is from Python's `hmac`.
    #[test]
    fn the_hash_is_stable() {
        assert_eq!(ReportKey::TEST.hash(Digest::of([("a", "bc")])).to_string(), "cafc7fe86c9e24be");
    }

    #[test]
    fn the_right_guess_under_another_key_gives_another_hash() {
        let [ours, theirs] = [(); 2].map(|()| ReportKey::generate().unwrap());
        let digest = Digest::of([("password", "hunter2")]);
        assert_ne!(ours.hash(digest), theirs.hash(digest));
    }
}
