/// The value of a Kubernetes quantity, to the nearest byte.
pub fn quantity_value(quantity: &str) -> Option<f64> {
    let number = quantity.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let factor = match quantity.strip_prefix(number)? {
        "" => 1.0,
        "m" => 1e-3,
        suffix => {
            let (letter, base) =
                suffix.strip_suffix('i').map_or((suffix, 1000.0_f64), |letter| (letter, 1024.0));
            let (power, _) = (1..)
                .zip(["K", "M", "G", "T", "P", "E"])
                .find(|(_, unit)| unit.eq_ignore_ascii_case(letter))?;
            base.powi(power)
        }
    };
    Some((number.parse::<f64>().ok()? * factor).round())
}
