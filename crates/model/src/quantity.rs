/// The value of a Kubernetes quantity, to the nearest byte.
pub fn quantity_value(quantity: &str) -> Option<f64> {
    let number = quantity.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = quantity.strip_prefix(number)?;
    let power = |lowest: i32, units: &[&str]| {
        (lowest..).zip(units).find_map(|(power, unit)| (*unit == suffix).then_some(power))
    };
    let decimal = power(-3, &["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]);
    let binary = power(1, &["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]);
    let factor =
        decimal.map(|power| 1000_f64.powi(power)).or(binary.map(|power| 1024_f64.powi(power)))?;
    Some((number.parse::<f64>().ok()? * factor).round()).filter(|value| value.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_suffixes_of_kubernetes_and_finite_values_count() {
        for (text, expected) in [
            ("1.5Gi", Some(1_610_612_736.0)),
            ("20k", Some(2e4)),
            ("1e3", Some(1e3)),
            ("2000m", Some(2.0)),
            ("3000000u", Some(3.0)),
            ("1gi", None),
            ("1K", None),
            ("1e999", None),
        ] {
            assert_eq!(quantity_value(text), expected, "{text}");
        }
    }
}
