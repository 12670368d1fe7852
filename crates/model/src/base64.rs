//! Base64 as Kubernetes reads it, which is Go's `StdEncoding`.

use ::base64::{
    Engine, alphabet,
    engine::general_purpose::{GeneralPurpose, PAD},
};

const GO: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// The bytes that `text` encodes. CR and LF are skipped; other whitespace and missing padding are errors.
pub fn decode(text: &str) -> Option<Vec<u8>> {
    GO.decode(text.replace(['\r', '\n'], "")).ok()
}

/// `bytes` on one line, with padding.
pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    GO.encode(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_what_the_api_server_accepts() {
        for text in ["cG9ydA==", "cG9y\r\ndA==\n", "cG9ydB=="] {
            assert_eq!(decode(text).as_deref(), Some(b"port".as_slice()), "{text:?}");
        }
        for text in ["cG9ydA", "cG9y dA==", "cG9-dA=="] {
            assert_eq!(decode(text), None, "{text:?}");
        }
    }
}
