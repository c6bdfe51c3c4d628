//! A command's arguments, with references to the run's values.

use std::{ffi::OsString, path::Path};

use anyhow::{Result, ensure};
use hookrun_client::{Error, Job, Landing, Template};

/// Each takes code as an argument, after an option such as `-c` or `-e`.
const INTERPRETERS: [&str; 17] = [
    "sh", "ash", "bash", "dash", "fish", "ksh", "zsh", "su", "python", "node", "bun", "perl", "ruby", "php", "lua",
    "psql", "mysql",
];
/// Each hands all of its arguments to a shell.
const SHELL_FEEDERS: [&str; 2] = ["ssh", "watch"];
/// Linux's limit for one argument.
const MAX_ARGUMENT_BYTES: usize = 128 * 1024 - 1;

enum Argument {
    Fixed(OsString),
    Filled(Template),
}

pub struct Arguments(Vec<Argument>);

impl Arguments {
    /// `command` begins with the program.
    pub fn new(command: &[OsString], is_literal: bool) -> Result<Self> {
        let argument = |index: usize| {
            let (earlier, written) = (&command[..index], &command[index]);
            let landing = if earlier.iter().any(|it| it == "--") { Landing::Operand } else { Landing::Argument };
            let template =
                written.to_str().filter(|_| !is_literal).map(|text| Template::new(text, landing)).transpose()?;
            let Some(template) = template.filter(|it| it.before_references().is_some()) else {
                return Ok(Argument::Fixed(written.clone()));
            };
            ensure!(
                !is_code(earlier, &written.to_string_lossy()),
                "a reference inside code would let a sender run commands; pass it as an argument of its own, \
                 as in: sh -c 'echo \"$1\"' sh '{{{{record.name}}}}'"
            );
            Ok(Argument::Filled(template))
        };
        (1..command.len()).map(argument).collect::<Result<_>>().map(Self)
    }

    pub async fn for_job(&self, job: &Job) -> Result<Vec<OsString>, Error> {
        let mut arguments = Vec::new();
        for argument in &self.0 {
            arguments.push(match argument {
                Argument::Fixed(text) => text.clone(),
                Argument::Filled(template) => match job.fill(template).await? {
                    text if text.len() <= MAX_ARGUMENT_BYTES => text.into(),
                    _ => {
                        return Err(Error::Reference(
                            "a value is longer than the 128KiB that an argument can hold".into(),
                        ));
                    }
                },
            });
        }
        Ok(arguments)
    }
}

/// Whether the argument that follows `earlier` is read as code. This catches the usual mistake, not every program.
fn is_code(earlier: &[OsString], argument: &str) -> bool {
    let name = |word: &OsString| {
        let file = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
        file.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_owned()
    };
    let takes_code = |word: &str| {
        let is_short = |letters: &str| {
            letters.chars().all(|c| c.is_ascii_alphabetic()) && letters.contains(['c', 'e', 'E', 'p', 'r'])
        };
        ["--command", "--eval", "--execute", "--print"].iter().any(|long| word.starts_with(long))
            || word.strip_prefix('-').is_some_and(is_short)
    };
    if earlier.iter().any(|word| SHELL_FEEDERS.contains(&&name(word)[..])) {
        return true;
    }
    let Some(interpreter) = earlier.iter().position(|word| INTERPRETERS.contains(&&name(word)[..])) else {
        return false;
    };
    // Options since the last plain word, which would have been the code or the script's file.
    let mut options = earlier[interpreter + 1..]
        .iter()
        .rev()
        .map(|word| word.to_string_lossy())
        .take_while(|word| word.starts_with('-'));
    options.any(|option| takes_code(&option)) || takes_code(argument)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_refused_where_it_would_be_code() {
        let accepts = |line: &str| {
            Arguments::new(&line.replace('@', "{{record.a}}").split(' ').map(Into::into).collect::<Vec<_>>(), false)
                .is_ok()
        };
        for line in [
            "sh -c @",
            "/bin/bash -ec x@",
            "bash -c -x @",
            "env A=1 python3.11 -c @",
            "psql db -c @",
            "node --eval=@",
            "ssh host echo @",
        ] {
            assert!(!accepts(line), "{line}");
        }
        for line in
            ["echo @", "grep -e @", "sh -c code sh @", "python3 tool.py @", "node -e code -- @", "sh tool.sh --name @"]
        {
            assert!(accepts(line), "{line}");
        }
    }
}
