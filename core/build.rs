//! Lists the files of `senders/`, so that a new preset needs no change to the code.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=senders");
    let mut names = Vec::new();
    for entry in fs::read_dir("senders")? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".yaml").map(String::from));
    }
    names.sort();

    let mut list = String::new();
    for name in names {
        writeln!(list, r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/senders/{name}.yaml"))),"#)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("senders.rs"), format!("&[{list}]"))?)
}
