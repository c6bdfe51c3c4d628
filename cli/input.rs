//! What commands read besides their options.

use std::{fs, io::Read, path::Path};

use anyhow::{Context, Result};

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut piped = Vec::new();
    let bytes = match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut piped).map(|_| piped),
        _ => fs::read(path),
    };
    bytes.with_context(|| format!("cannot read {}", path.display()))
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
