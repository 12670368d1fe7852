//! Prints figures beside their goals, and remembers those that miss.

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Goals {
    missed: Vec<String>,
}

impl Goals {
    pub fn at_most(&mut self, what: &str, figure: f64, bound: f64) {
        self.note(format!("{what}: {figure:.2} (goal: at most {bound})"), figure <= bound);
    }

    pub fn at_least(&mut self, what: &str, figure: f64, bound: f64) {
        self.note(format!("{what}: {figure:.2} (goal: at least {bound})"), figure >= bound);
    }

    fn note(&mut self, line: String, is_met: bool) {
        println!("  {line}");
        self.missed.extend((!is_met).then_some(line));
    }

    pub fn verdict(self) -> Result<()> {
        ensure!(self.missed.is_empty(), "goals missed:\n  {}", self.missed.join("\n  "));
        Ok(())
    }
}

/// The sample below which this share of them lies.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() * percent / 100).copied().unwrap_or(f64::NAN)
}

pub fn median(samples: &[f64]) -> f64 {
    percentile(samples, 50)
}
