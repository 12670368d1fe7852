//! Our checks of regular expressions, queries, templates and durations, and that the real programs agree.

use portwarden_victoriametrics::config::Outcome;
use serde_json::{Value, json};

use crate::{
    Cluster, OLD, object,
    programs::{NEWER, dry_run, releases},
};

struct Language {
    /// One text a line, with `\n` written as `⏎`.
    valid: &'static str,
    /// Valid in [`NEWER`], whatever [`OLD`] says.
    newer: &'static str,
    invalid: &'static str,
    /// The kind and spec of an object that holds the text, the program, and its config with the same text.
    embed: fn(&str) -> (&'static str, Value, &'static str, Value),
}

fn in_rule(rule: Value) -> (&'static str, Value, &'static str, Value) {
    let groups = json!({"groups": [{"name": "a", "rules": Value::Array(vec![rule])}]});
    ("VMRule", groups.clone(), "vmalert", groups)
}

const LANGUAGES: [Language; 5] = [
    Language {
        valid: r"
            (a|b)+?c*\d{1,3}
            a{
            a{,2}{b}
            \Q(\E\.\/\-
            [[]a[]b][^]]
            [a-][-a][\d-x]
            [[:alpha:][:^digit:]\x41-\x{5a}\t-\r]
            (?i)a(?s-m:.)(?P<name>b)
            \pL\p{Greek}\P{^Lu}
            \Aa\b$|^*
            (a{10}){100}
            \p{Armenian}\p{Old_Italic}
            [\012-\015]\101
            a(?i)*[[:a]
            a{01,00}
            \p{Any}\p{Cs}\p{^Han}\PN[\p{Sc}\p{Cf}\p{Co}\p{C}\p{Yi}\p{Common}\p{Inherited}]
            ((a{100}){0}){100}
            (a{100})b{11}(c{500}|d{2}){2}
            (a{100}b){10}(c{2}){2,}
        ",
        newer: "(?<name>a)",
        invalid: r"
            (a
            a)
            [a
            [z-a]
            [a-\d]
            [[:letter:]]
            *a
            a|+
            a**
            a{2}{3}
            a{2,1}
            a{1001}
            (a{100}){11,}
            ((a{100}){0,}b){0,11}
            (a{100}|b){11}
            a{100}(?i){11}
            \p{Foo}
            [\P{^Foo}]
            \pX
            \p{}
            \p{Alphabetic}
            \p{IsGreek}
            \p{sc=Greek}
            (?=a)
            (?<!a)
            (?x)a
            (a)\1
            \u0041
            \Z
            \x4
            [\b]
        ",
        embed: |text| {
            let steps = json!([{"action": "labeldrop", "regex": text}]);
            let config = json!({"scrape_configs": [{"job_name": "a", "relabel_configs": steps}]});
            ("VMNodeScrape", json!({"relabelConfigs": steps}), "vmagent", config)
        },
    },
    Language {
        valid: r#"
            sum by (job) (rate(a:b{c=~"5..", d!='x',}[5m] offset 1h30m)) > bool 0.5
            SUM(a) WITHOUT (b) limit 3 / on (a) group_left (b) -c ^ 2
            a * ignoring (b) group_right c unless d or vector(1) and on () e
            max_over_time(rate(a)[1h:5m]) + min_over_time(a[1h:]) + a[:1m] + a[300]
            a default 0 if b ifnot c
            rate(a[5m]) keep_metric_names
            a @ end() offset -5m
            (a, b)
            1e-3 + .5 + 0x1f + Inf + 5m
            label_replace(a, "b", `$1`, "c", "(\\d+)\n")
            {__name__=~"a|b"} # all of them⏎ > 1
            a\-b.c
            WITH (f(x) = rate(x[5m]), common = {a="b"}) f(c{common})
            order_total or ifInOctets
            ru(a, b) > 90 or alias(ttf(a), "b") or range_median(a)
            a{b="c" + "d"} + rate(a[5i]) + a[1h-5m]
            a>1or b @ -1
            a + fill
        "#,
        newer: r#"
            {a="b" or c="d"}
            {"a.b", "c.d"="e"}
            rate(a[$__interval]) + rate(a[$__rate_interval:1H])
            a * on (b) group_left (*) prefix "c" + "d" e
            (a + b) keep_metric_names[5m:] > 1_000 + 2KiB
        "#,
        invalid: r#"
            sum(a
            a)
            a +
            a b
            a = 1
            a{b}
            a{b=c}
            a{b="c" d="e"}
            a{b=~"("}
            a{b="c}
            a{b=~"\d"}
            a[5 minutes]
            a[5m
            a offset
            sum by job (a)
            sum by ("a.b") (a)
            a + on ("a.b") c
            a{b=~"\\p{Foo}"}
            rate(a[5m]) by (job)
            a and on (b) group_left c
            a > $threshold
            WITH (a = b c
            label_replace(up, "a" "${1}", "b", "(.*)")
        "#,
        embed: |text| in_rule(json!({"alert": "A", "expr": text})),
    },
    Language {
        valid: r#"
            plain } text }}
            {{ $labels.job }} at {{ $value | humanizePercentage }} {{ .Labels.a }}
            {{ printf "%.2f }}" $value }}{{/* a comment */}}
            {{- if gt $value -1.5e-3 -}} a {{ else if (eq 1 2) }} b {{ else }} c {{ end }}
            {{ range $i, $row := query `up` }}{{ $row | label "a" }}{{ $i }}{{ end }}
            {{ with $x := "a" }}{{ $x = "b" }}{{ . }}{{ end }}
            {{ (index $labels "a-b") }}
            {{ gt $value .5e-3 }}
        "#,
        newer: "
            {{ $activeAt | print }} {{ parseDurationTime `1m` }}
            {{ $labels.job }
        ",
        invalid: r#"
            {{ $labels.job } }}
            {{ $$labels.job }}
            {{ }}
            {{ $label.job }}
            {{ $labels.a-b }}
            {{ $value | humanise }}
            {{ $value * 100 }}
            {{ if $value }}
            {{ if }}{{ end }}
            {{ end }}
            {{ (print 1 }}
            {{ "a }}
            {{/* a }}
        "#,
        embed: |text| in_rule(json!({"alert": "A", "expr": "up", "annotations": {"a": text}})),
    },
    Language {
        valid: "0\n30\n500ms\n1.5m\n1h30m\n2w1d\n1e3",
        newer: "1H",
        invalid: "m\n5 m\n5min\n1m30\nsoon",
        embed: |text| in_rule(json!({"alert": "A", "expr": "up", "for": text})),
    },
    Language {
        valid: r#"
            HTTP://a:80/b c/é?d={e="f"}&g=100%
            http://user:p@ss@[::1]:80
        "#,
        newer: "",
        invalid: "http://a:b\nhttp://a b\nhttp://a/%zz",
        embed: |text| {
            let config = json!({"scrape_configs": [{"job_name": "a", "proxy_url": text}]});
            ("VMNodeScrape", json!({"proxyURL": text}), "vmagent", config)
        },
    },
];

fn wrongly_judged(tag: &str, accepts: impl Fn(&Language, &str) -> bool) -> Vec<&'static str> {
    let mut wrong = Vec::new();
    for language in &LANGUAGES {
        let newer = if tag == OLD { "" } else { language.newer };
        for (texts, expected) in [(language.valid, true), (newer, true), (language.invalid, false)]
        {
            let texts = texts.trim().lines().map(str::trim);
            wrong.extend(
                texts.filter(|text| accepts(language, &text.replace('⏎', "\n")) != expected),
            );
        }
    }
    wrong
}

fn we_accept(tag: &'static str, language: &Language, text: &str) -> bool {
    let (kind, spec, ..) = (language.embed)(text);
    let mut child = object(kind, "shop/a", "{}");
    child["spec"] = spec;
    Cluster::with(&[child]).tag(tag).generate().verdicts[0].outcome == Outcome::Applied
}

#[test]
fn we_tell_the_valid_from_the_invalid() {
    for tag in [OLD, NEWER] {
        assert_eq!(wrongly_judged(tag, |language, text| we_accept(tag, language, text)), [""; 0]);
    }
}

#[test]
fn a_name_that_we_do_not_know_is_refused_only_for_a_release_that_we_know() {
    let [_, queries, templates, ..] = &LANGUAGES;
    for (tag, expected) in [("v1.150.0", false), ("v1.151.0", true), ("latest", true)] {
        assert_eq!(we_accept(tag, queries, "forecast(a) by (b)"), expected, "{tag}");
        assert_eq!(we_accept(tag, templates, "{{ $new | newer }}"), expected, "{tag}");
        assert!(we_accept(tag, queries, "a + on (b) fill_left(0) fill_right(-Inf) c + fill(0) d"));
        assert!(!we_accept(tag, templates, "{{ $$labels.job }}"));
    }
}

#[test]
fn what_later_releases_take_passes_for_them() {
    let [patterns, queries, ..] = &LANGUAGES;
    let classes =
        r"\p{greek}\p{Letter}\p{old italic}\p{LC}\p{Cn}\p{ASCII}\p{Assigned}\p{Tai_Yo}\pl";
    assert!(we_accept("v1.150.0", patterns, classes));
    for tag in ["v1.110.7", "v1.117.0", "latest"] {
        assert!(we_accept(tag, queries, r#"sum by ("a.b") (a)"#), "{tag}");
    }
}

#[test]
fn no_text_makes_a_check_panic_or_run_out_of_stack() {
    for language in &LANGUAGES {
        for text in [language.valid, language.newer].into_iter().flat_map(str::lines).map(str::trim)
        {
            for (start, rest) in (0..text.len()).filter_map(|index| text.split_at_checked(index)) {
                we_accept(OLD, language, start);
                we_accept(OLD, language, &format!("{start}é{rest}"));
            }
        }
        assert!(!we_accept(OLD, language, &format!("{}{{{{", "(".repeat(100_000))));
    }
    let deep = format!("{}a{}", "(".repeat(500), ")".repeat(500));
    assert!(LANGUAGES[..2].iter().all(|language| we_accept(OLD, language, &deep)));
}

#[test]
#[ignore = "needs vmagent and vmalert: cargo xtask test"]
fn the_programs_agree() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("config.yaml");
    let wrong = releases().map(|(tag, programs)| {
        wrongly_judged(tag, |language, text| {
            let (.., program, config) = (language.embed)(text);
            std::fs::write(&file, config.to_string()).unwrap();
            dry_run(&format!("{programs}/{program}"), &file).is_ok()
        })
    });
    assert_eq!(wrong, [[""; 0]; 2]);
}
