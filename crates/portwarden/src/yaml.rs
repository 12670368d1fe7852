//! Writes objects for `kubectl apply -f -`.

use anyhow::Context;
use serde_json::Value;

/// A YAML stream that kubectl reads back to the same values.
pub fn stream(objects: &[Value]) -> anyhow::Result<String> {
    let document = |object| {
        Ok(format!("---\n{}", serde_saphyr::to_string(object).context("cannot write YAML")?))
    };
    objects.iter().map(document).collect()
}

#[cfg(test)]
mod tests {
    use portwarden_manifest::Source;
    use portwarden_model::SourceId;
    use proptest::prelude::*;
    use serde_json::json;

    fn survives(text: &str) -> Result<(), TestCaseError> {
        let object = json!({"apiVersion": "v1", "kind": "List2", "in": {"key": text, "list": [text, {"deep": text}], text: 1}});
        let yaml = super::stream(std::slice::from_ref(&object)).unwrap();
        let read = Source::decode(SourceId(0), "out.yaml", yaml.as_bytes()).unwrap().read();
        prop_assert_eq!(
            read.objects.iter().map(|object| object.root().to_json()).collect::<Vec<_>>(),
            [object],
            "{}",
            yaml
        );
        Ok(())
    }

    #[test]
    fn text_that_looks_like_something_else_stays_text() {
        let lookalikes = "y N on Off yes null ~ 0644 0o17 0x1F 0b11 1_000 1e3 .5 +1 .inf .NaN 1:30 2026-01-01 << = --- ... - ? * & ! 12e45678";
        for text in lookalikes.split(' ').chain([
            "",
            " ",
            "a: b",
            "a #b",
            "line\n",
            "\n\n",
            " indented\nline\n\n",
            "a\r\nb",
        ]) {
            survives(text).unwrap();
        }
    }

    proptest! {
        #[test]
        fn any_text_survives(text in r#"[-+_.:#'"\\ \t\r\n0-9aebxoyn\[\]{},|>\x00\x7f\u{85}\u{2028}\u{feff}é]{0,8}|[a-z \n]{70,200}"#) {
            survives(&text)?;
        }
    }
}
