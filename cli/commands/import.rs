//! `import`: a trigger file from a Cannectors pipeline.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use hookrun_core::file::{self, Imported};

use crate::{
    input,
    print::{self, printable},
};

#[derive(Args)]
pub struct Import {
    /// The pipeline, in YAML or JSON, or - for standard input
    file: PathBuf,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let imported = file::import(&input::read(&self.file)?).with_context(|| self.file.display().to_string())?;
        let mut documents = Vec::new();
        for Imported { definition, left_out } in imported {
            left_out.iter().for_each(|note| eprintln!("{}: {}", definition.name, printable(note)));
            documents.push(
                left_out.iter().map(|note| format!("# {}\n", printable(note))).collect::<String>()
                    + &definition.to_yaml(),
            );
        }
        Ok(print::bytes(documents.join("---\n").as_bytes())?)
    }
}
