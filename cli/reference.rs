//! Writes the manual's reference of commands from their definitions. `UPDATE_DOCS=1 make test` saves it.

use std::fs;

use clap::{Arg, Command, CommandFactory};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/commands.md");
/// The headings of options that several commands share, which are listed once.
const SHARED: [&str; 4] = ["Connection", "Redis", "TLS", "Monitoring and shutdown"];

#[test]
fn no_two_options_clash() {
    super::Cli::command().debug_assert();
}

#[test]
fn the_reference_of_commands_is_current() {
    let (cli, mut page) = (super::Cli::command(), String::new());
    page += "# Commands\n\nGenerated from the command's own help.\n\n## Every command\n";
    page += &table(cli.get_arguments());
    for heading in SHARED {
        let has_it = |argument: &&Arg| argument.get_help_heading() == Some(heading);
        let users: Vec<_> = cli.get_subcommands().filter(|it| it.get_arguments().any(|it| has_it(&it))).collect();
        let names: Vec<_> = users.iter().map(|command| format!("`{}`", command.get_name())).collect();
        page +=
            &format!("\n## {heading}\n\nFor {}.\n{}", names.join(", "), table(users[0].get_arguments().filter(has_it)));
    }
    cli.get_subcommands().for_each(|command| describe(command, "hookrun", &mut page));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page, "run `UPDATE_DOCS=1 make test`");
}

fn describe(command: &Command, parent: &str, page: &mut String) {
    let name = format!("{parent} {}", command.get_name());
    let level = "#".repeat(name.split(' ').count());
    let own =
        command.get_arguments().filter(|it| it.get_help_heading().is_none_or(|heading| !SHARED.contains(&heading)));
    *page += &format!("\n{level} `{name}`\n\n{}.\n{}", command.get_about().unwrap(), table(own));
    command.get_subcommands().for_each(|verb| describe(verb, &name, page));
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let row = |argument: &Arg| {
        let value = argument
            .get_value_names()
            .map(|names| names[0].to_string())
            .filter(|_| argument.get_action().takes_values());
        let spelling: Vec<_> = argument.get_long().map(|long| format!("--{long}")).into_iter().chain(value).collect();
        let variable = argument.get_env().map(|name| format!("`{}`", name.display())).unwrap_or_default();
        let default = argument.get_default_values().first().map(|it| format!(" [default: {}]", it.display()));
        let help = argument.get_help().map(ToString::to_string).unwrap_or_default() + &default.unwrap_or_default();
        format!("| `{}` | {variable} | {} |\n", spelling.join(" "), help.replace('|', "\\|").replace('*', "\\*"))
    };
    let rows: String = arguments.map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Option | Variable | Meaning |\n|---|---|---|\n{rows}") }
}
