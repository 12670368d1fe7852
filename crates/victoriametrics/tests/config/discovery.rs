//! Scrape configs, probes and the settings that an agent applies to all its jobs.
