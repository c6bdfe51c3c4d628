//! The options that lead to the archive.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use hookrun_archive::Archive;
use hookrun_core::units::parse_duration;
use hookrun_store::ArchiveSettings;

#[derive(Args)]
pub struct ArchiveUrl {
    /// Keep older events in file:///PATH, or in s3://BUCKET/PREFIX as the AWS_* variables set it up [default: no archive]
    #[arg(long, env = "HOOKRUN_ARCHIVE_URL", value_name = "URL")]
    archive_url: Option<String>,
}

impl ArchiveUrl {
    /// A variable that is set to nothing is not set.
    pub fn open(&self) -> Result<Option<Archive>> {
        Ok(self.archive_url.as_deref().filter(|url| !url.is_empty()).map(Archive::open).transpose()?)
    }
}

#[derive(Args)]
pub struct ArchivePace {
    /// How old events are before they move to the archive, while Redis has plenty of memory
    #[arg(long, env = "HOOKRUN_ARCHIVE_AFTER", value_parser = age, default_value = "10m", value_name = "TIME")]
    archive_after: Duration,
}

impl ArchivePace {
    pub fn settings(&self, archive: Archive) -> ArchiveSettings {
        ArchiveSettings { archive, after: self.archive_after }
    }
}

fn age(text: &str) -> Result<Duration, String> {
    parse_duration(text)
        .and_then(|age| if age > hookrun_core::time::days(30) { Err("must be at most 30d".into()) } else { Ok(age) })
}
