//! `completions`, `schema` and `man`: files for shells, editors and packages.

use std::{fs, path::Path};

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use crate::print;

pub fn completions(shell: Shell, mut cli: Command) -> Result<()> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "hookrun", &mut script);
    Ok(print::bytes(&script)?)
}

pub fn schema() -> Result<()> {
    Ok(print::line(format!("{:#}", hookrun_core::file::schema()))?)
}

pub fn man(dir: &Path, cli: Command) -> Result<()> {
    fs::create_dir_all(dir)?;
    Ok(clap_mangen::generate_to(cli, dir)?)
}
