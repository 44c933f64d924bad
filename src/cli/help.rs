//! `--help`, with the commands grouped by what a person wants to do.

use clap::Command;
use clap::builder::StyledStr;

const GROUPS: &[(&str, &[&str])] = &[
    ("Get started", &["demo", "init", "doctor"]),
    ("Think something through", &["run", "river", "goal", "ask"]),
    ("Change code", &["work", "plan", "autodev", "context", "review"]),
    ("See how it goes", &["list", "status", "inbox", "brief", "attach", "logs", "panes"]),
    ("Step in", &["answer", "steer", "task", "pause", "stop", "resume", "fork"]),
    ("Check and tidy", &["validate", "verify", "clean"]),
    ("Connect other tools and machines", &["mcp", "worker", "schema", "completions"]),
];

/// clap has one heading for all commands, so each group is laid out as a command of its own.
pub fn grouped(command: Command) -> Command {
    let mut template = StyledStr::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        let members = names.iter().filter_map(|name| command.find_subcommand(name)).zip(0..);
        let mut group = Command::new("watchdeck")
            .subcommands(members.map(|(member, place)| member.clone().display_order(place)))
            .subcommand_help_heading(*heading)
            .disable_help_flag(true)
            .disable_help_subcommand(true)
            .help_template("{all-args}");
        template.push_str(&format!("\n{}", group.render_help().ansi()));
    }
    let style = *command.get_styles().get_header();
    template.push_str(&format!("\n{style}Options:{style:#}\n{{options}}{{after-help}}"));
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::GROUPS;
    use crate::cli::args::Arguments;

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let command = Arguments::command();
        let mut shown: Vec<&str> =
            command.get_subcommands().filter(|one| !one.is_hide_set()).map(|one| one.get_name()).collect();
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, shown);
    }
}
