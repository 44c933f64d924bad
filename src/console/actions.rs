//! The one table of actions, which feeds the keys, the footer, the help, the palette and docs/keys.md.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// What has the keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Runs,
    Graph,
    Preview,
    Inbox,
    Filter,
    Note,
    Launcher,
    Fork,
    /// The note or the text of an input, in the fork's dialog.
    ForkInput,
    Steer,
    /// What can be done with the selected task.
    Task,
    Review,
    ReviewNote,
    Citations,
    /// A dialog that asks before it acts.
    Confirm,
    /// A dialog that is only read.
    Sheet,
    Palette,
    Search,
}

impl Scope {
    pub fn is_text_field(self) -> bool {
        matches!(
            self,
            Self::ForkInput
                | Self::Steer
                | Self::ReviewNote
                | Self::Filter
                | Self::Note
                | Self::Launcher
                | Self::Palette
                | Self::Search
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    New,
    Inbox,
    Pause,
    Continue,
    Step,
    Resume,
    Stop,
    Replan,
    AskAbout,
    WorkFrom,
    PlanFrom,
    Citations,
    Init,
    EditSettings,
    Clean,
    TestPhone,
    AllProjects,
    CheckGates,
    StopGates,
    History,
    Earlier,
    Later,
    FarEarlier,
    FarLater,
    Present,
    Fork,
    NextAgent,
    NextInput,
    EditInput,
    UndoEdit,
    ForkNote,
    Hold,
    Steer,
    Send,
    NoteTarget,
    NoteNow,
    Task,
    NoteTask,
    SkipTask,
    RetryTask,
    Shell,
    TakeOver,
    HandBack,
    Review,
    AcceptChange,
    Revert,
    Redo,
    FollowUp,
    Unfold,
    NextField,
    Filter,
    Notices,
    Brief,
    NextEntry,
    OpenEntry,
    Jump,
    Up,
    Down,
    Left,
    Right,
    First,
    Last,
    PageUp,
    PageDown,
    Open,
    Back,
    NextPane,
    PreviousPane,
    NextTab,
    Follow,
    Zoom,
    WriteNote,
    Tick,
    NextQuestion,
    NextKind,
    PreviousKind,
    NextWorkflow,
    PreviousWorkflow,
    Launch,
    Accept,
    Search,
    NextMatch,
    PreviousMatch,
    EndSearch,
    Copy,
    Edit,
    Palette,
    Help,
    Suspend,
    Quit,
}

impl Action {
    pub fn needs_search(self) -> bool {
        matches!(self, Self::NextMatch | Self::PreviousMatch | Self::EndSearch)
    }

    /// Those that came after the first release. A `keys.yaml` may already use their keys, and then it wins.
    pub fn gives_way(self) -> bool {
        use Action::*;
        let setting_up =
            matches!(self, Init | EditSettings | Clean | TestPhone | AllProjects | CheckGates | StopGates);
        let tasks = matches!(
            self,
            NoteTarget | NoteNow | Task | NoteTask | SkipTask | RetryTask | Shell | TakeOver | HandBack
        );
        setting_up
            || tasks
            || matches!(self, AskAbout | WorkFrom | PlanFrom | Citations | ForkNote)
            || matches!(self, NextEntry | OpenEntry | Review | AcceptChange | Revert | Redo | FollowUp)
    }

    /// As `keys.yaml` spells it: `next-pane`.
    pub fn name(self) -> String {
        let spell =
            |letter: char| letter.is_uppercase().then_some('-').into_iter().chain(letter.to_lowercase());
        format!("{self:?}").chars().flat_map(spell).skip(1).collect()
    }
}

pub struct Binding {
    pub action: Action,
    /// As `key_name` spells them. The footer shows the first.
    pub keys: &'static [&'static str],
    pub scopes: &'static [Scope],
    /// The footer's word. Empty keeps it out of the footer.
    pub hint: &'static str,
    /// Empty keeps it out of the help.
    pub help: &'static str,
}

const fn bind(
    action: Action,
    keys: &'static [&'static str],
    scopes: &'static [Scope],
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { action, keys, scopes, hint, help }
}

use {Action as A, Scope as S};

const RUN: &[Scope] = &[S::Runs, S::Graph, S::Preview];
const PANES: &[Scope] = &[S::Runs, S::Graph, S::Preview, S::Inbox];
const MOVING: &[Scope] = &[S::Runs, S::Graph, S::Preview, S::Inbox, S::Sheet, S::Review, S::Citations];
const ALL: &[Scope] = &[
    S::Runs,
    S::Graph,
    S::Preview,
    S::Inbox,
    S::Filter,
    S::Note,
    S::Launcher,
    S::Fork,
    S::ForkInput,
    S::Steer,
    S::Task,
    S::Review,
    S::ReviewNote,
    S::Citations,
    S::Confirm,
    S::Sheet,
    S::Palette,
    S::Search,
];
const TEXT: &[Scope] = &[S::Preview, S::Inbox];

pub type Table = &'static [(&'static str, &'static [Binding])];

/// By heading, in the order of the footer. Of two bindings of one key, the first that is on offer wins.
#[rustfmt::skip]
pub const TABLE: Table = &[
    ("Runs", &[
        bind(A::New, &["n"], RUN, "new", "Start a run"),
        bind(A::Inbox, &["i"], RUN, "inbox", "Open the inbox"),
        bind(A::Review, &["v"], RUN, "review", "Review what has landed"),
        bind(A::Task, &["a"], RUN, "task", "Act on the selected task"),
        bind(A::AskAbout, &["A"], RUN, "ask", "Ask a follow-up about the result"),
        bind(A::WorkFrom, &["W"], RUN, "work on it", "Carry the result into a change"),
        bind(A::PlanFrom, &["L"], RUN, "", "Turn the result into plans"),
        bind(A::Citations, &["c"], RUN, "citations", "Open what the step cites"),
        bind(A::Pause, &["p"], RUN, "pause", "Pause before the next step"),
        bind(A::Continue, &["p"], RUN, "continue", "Continue a paused run"),
        bind(A::Resume, &["r", "p"], RUN, "resume", "Resume a run that has ended early"),
        bind(A::Step, &["."], &[S::Runs, S::Graph, S::Preview, S::Confirm], "step", "Run one step, then hold"),
        bind(A::Stop, &["x"], RUN, "stop", "Stop the run"),
        bind(A::Replan, &["P"], RUN, "plan it", "Stop a work run and plan it instead"),
        bind(A::Jump, &["J"], RUN, "jump", "Jump to the watched pane in tmux"),
        bind(A::History, &["["], RUN, "history", "Look back through the run's history"),
        bind(A::Earlier, &["["], RUN, "earlier", "See the run one event earlier"),
        bind(A::Later, &["]"], RUN, "later", "One event later"),
        bind(A::FarEarlier, &["{"], RUN, "", "A tenth of the run earlier"),
        bind(A::FarLater, &["}"], RUN, "", "A tenth of the run later"),
        bind(A::Present, &["esc", "end"], RUN, "now", "Return from the past to now"),
        bind(A::Fork, &["f"], RUN, "fork", "Fork from the selected step"),
        bind(A::Steer, &["s"], RUN, "steer", "Steer later steps with a note"),
        bind(A::Notices, &["!"], RUN, "notices", "Read the notices"),
        bind(A::Filter, &["/"], &[S::Runs], "filter", "Filter the list of runs"),
    ]),
    ("Inbox", &[
        bind(A::Tick, &["space"], &[S::Inbox], "tick", "Tick a name in a selection"),
        bind(A::NextQuestion, &["tab"], &[S::Inbox], "next question", "Next question"),
        bind(A::WriteNote, &["e"], &[S::Inbox], "note", "Write a note to go with the answer"),
        bind(A::Edit, &["o"], &[S::Inbox], "editor", ""),
        bind(A::Back, &["esc", "i"], &[S::Inbox], "back", ""),
        bind(A::Back, &["esc", "tab"], &[S::Note], "done with the note", ""),
    ]),
    ("Text", &[
        bind(A::Edit, &["o", "enter"], &[S::Citations], "open in the editor", ""),
        bind(A::Back, &["esc", "q", "c"], &[S::Citations], "close", ""),
        bind(A::Search, &["/"], &[S::Graph, S::Preview, S::Inbox], "search", "Search the text"),
        bind(A::NextMatch, &["n"], TEXT, "next", "Next match"),
        bind(A::PreviousMatch, &["N"], TEXT, "previous", "Previous match"),
        bind(A::EndSearch, &["esc"], TEXT, "end search", "End the search"),
        bind(A::Copy, &["y"], PANES, "", "Copy the text, or the run's id"),
        bind(A::Edit, &["o"], &[S::Runs, S::Graph, S::Preview], "", "Open the text in your editor"),
        bind(A::Accept, &["enter"], &[S::Search], "keep the search", ""),
        bind(A::Accept, &["enter"], &[S::Palette], "choose", ""),
        bind(A::Back, &["esc"], &[S::Search, S::Palette], "cancel", ""),
        bind(A::Back, &["ctrl-c"], &[S::Search, S::Palette], "", ""),
    ]),
    ("Launcher", &[
        bind(A::Launch, &["ctrl-s", "alt-enter"], &[S::Launcher], "start", "Start the run"),
        bind(A::NextKind, &["tab"], &[S::Launcher], "kind", "Next kind of run"),
        bind(A::PreviousKind, &["shift-tab"], &[S::Launcher], "", "Previous kind of run"),
        bind(A::NextField, &["ctrl-f"], &[S::Launcher], "field", "Next field"),
        bind(A::Tick, &["space"], &[S::Launcher], "tick", ""),
        bind(A::NextWorkflow, &["ctrl-n", "pgdn"], &[S::Launcher], "workflow", "Next workflow"),
        bind(A::PreviousWorkflow, &["ctrl-p", "pgup"], &[S::Launcher], "", "Previous workflow"),
        bind(A::EditSettings, &["ctrl-o"], &[S::Launcher], "settings", ""),
    ]),
    ("Forking and steering", &[
        bind(A::Accept, &["enter"], &[S::Fork], "fork", ""),
        bind(A::NextAgent, &["a"], &[S::Fork], "agent", "Next agent for the fork"),
        bind(A::NextInput, &["i"], &[S::Fork], "input", "Next input of the step"),
        bind(A::EditInput, &["e"], &[S::Fork], "edit", "Edit that input for the fork"),
        bind(A::UndoEdit, &["u"], &[S::Fork], "undo the edit", "Undo that edit"),
        bind(A::ForkNote, &["n"], &[S::Fork], "note", "Write the step a note"),
        bind(A::Hold, &["h"], &[S::Fork], "hold", "Hold the fork before each step"),
        bind(A::Back, &["esc", "ctrl-c"], &[S::Fork], "cancel", ""),
        bind(A::Back, &["esc", "ctrl-s", "ctrl-c"], &[S::ForkInput], "done editing", ""),
        bind(A::Send, &["ctrl-s", "alt-enter"], &[S::Steer], "send", "Send the note"),
        bind(A::Send, &["ctrl-s", "alt-enter"], &[S::ReviewNote], "confirm", ""),
        bind(A::NoteTarget, &["tab"], &[S::Steer], "task or run", "Address it to the task, or the run"),
        bind(A::NoteNow, &["ctrl-t"], &[S::Steer], "now or later", "Also tell the running agents"),
        bind(A::Back, &["esc", "ctrl-c"], &[S::Steer, S::ReviewNote], "close", ""),
    ]),
    ("One task", &[
        bind(A::HandBack, &["h"], &[S::Task], "hand back", "Hand it back to the gates"),
        bind(A::NoteTask, &["n"], &[S::Task], "note", "Send its running agent a note"),
        bind(A::TakeOver, &["t"], &[S::Task], "take over", "Hold it, and work on it yourself"),
        bind(A::Shell, &["!"], &[S::Task], "shell", "Open a shell in its worktree"),
        bind(A::RetryTask, &["R"], &[S::Task], "retry", "End its agent, and start afresh"),
        bind(A::SkipTask, &["S"], &[S::Task], "skip", "End its agent; skip it in this run"),
        bind(A::Back, &["esc", "q"], &[S::Task], "close", ""),
    ]),
    ("Review", &[
        bind(A::Review, &["v"], &[S::Sheet], "review", ""),
        bind(A::AcceptChange, &["a"], &[S::Review], "accept", "Accept the change"),
        bind(A::Revert, &["u"], &[S::Review], "revert", "Revert it"),
        bind(A::Redo, &["r"], &[S::Review], "redo", "Revert it, and do its task again"),
        bind(A::FollowUp, &["f"], &[S::Review], "follow up", "Keep it, and follow it up"),
        bind(A::Right, &["right", "l"], &[S::Review], "next file", ""),
        bind(A::Left, &["left", "h"], &[S::Review], "", ""),
        bind(A::NextTab, &["t"], &[S::Review], "report", ""),
        bind(A::Back, &["esc", "q"], &[S::Review], "close", ""),
    ]),
    ("Moving", &[
        bind(A::Unfold, &["right", "l"], &[S::Graph], "unfold", "Unfold a task; left folds it"),
        bind(A::NextPane, &["tab"], RUN, "pane", "Next pane"),
        bind(A::PreviousPane, &["shift-tab"], RUN, "", "Previous pane"),
        bind(A::Up, &["up", "k"], MOVING, "", "Up"),
        bind(A::Down, &["down", "j"], MOVING, "", "Down"),
        bind(A::Left, &["left", "h"], PANES, "", "Earlier turn, tab or evidence"),
        bind(A::Right, &["right", "l"], PANES, "", "Later turn, tab or evidence"),
        bind(A::First, &["home", "g"], MOVING, "", "To the start"),
        bind(A::Last, &["end", "G"], MOVING, "", "To the end"),
        bind(A::PageUp, &["pgup", "ctrl-u"], MOVING, "", "Scroll the text up"),
        bind(A::PageDown, &["pgdn", "ctrl-d", "space"], MOVING, "scroll", "Scroll the text down"),
        bind(A::Open, &["enter"], PANES, "", "Go into the selection"),
        bind(A::Back, &["esc"], RUN, "", "Go back"),
    ]),
    ("Looking", &[
        bind(A::Follow, &["F"], RUN, "follow", "Follow the running step again"),
        bind(A::NextTab, &["t"], RUN, "view", "Next tab of the preview"),
        bind(A::Brief, &["b"], PANES, "brief", "Read the run's brief"),
        bind(A::NextEntry, &["tab"], &[S::Sheet], "choose a line", "Choose a line of the brief"),
        bind(A::OpenEntry, &["enter"], &[S::Sheet], "open it", "Open that line's evidence"),
        bind(A::Zoom, &["z"], PANES, "zoom", "Zoom the pane"),
    ]),
    ("Setting up", &[
        bind(A::Init, &["I"], RUN, "", "Write settings for this project"),
        bind(A::EditSettings, &["E"], RUN, "", "Edit the project's settings"),
        bind(A::CheckGates, &["D"], RUN, "", "Try the gates in a fresh worktree"),
        bind(A::TestPhone, &["T"], RUN, "", "Send a test message to the phone"),
        bind(A::AllProjects, &["*"], RUN, "", "Show every project, or only this one"),
        bind(A::Clean, &["C"], RUN, "", "Remove the worktrees of ended runs"),
        bind(A::CheckGates, &["D"], &[S::Sheet], "try the gates", ""),
        bind(A::Edit, &["o"], &[S::Sheet], "edit the settings", ""),
        bind(A::StopGates, &["x"], &[S::Sheet], "stop", "Stop trying the gates"),
    ]),
    ("Console", &[
        bind(A::Accept, &["enter", "y"], &[S::Confirm], "yes", ""),
        bind(A::Resume, &["r", "p"], &[S::Confirm], "", ""),
        bind(A::Accept, &["enter"], &[S::Filter], "keep the filter", ""),
        bind(A::Back, &["esc", "n", "q"], &[S::Confirm], "cancel", ""),
        bind(A::Back, &["esc"], &[S::Filter], "clear", ""),
        bind(A::Back, &["esc"], &[S::Launcher], "close", ""),
        bind(A::Back, &["esc", "q", "?", "!", "b", "enter"], &[S::Sheet], "close", ""),
        bind(A::Palette, &[":"], PANES, "commands", "Find a command or a run by name"),
        bind(A::Help, &["?"], PANES, "help", "List all keys"),
        bind(A::Suspend, &["ctrl-z"], ALL, "", "Suspend to the shell"),
        bind(A::Quit, &["q"], PANES, "quit", "Quit; runs go on"),
        bind(A::Back, &["ctrl-c"], &[S::Filter, S::Note, S::Launcher], "", ""),
        bind(A::Quit, &["ctrl-c"], ALL, "", ""),
    ]),
];

thread_local! {
    /// Set once, as the console opens, on the thread that reads keys and draws.
    static IN_USE: Cell<Table> = const { Cell::new(TABLE) };
}

/// `TABLE`, with the operator's own keys.
pub fn table() -> Table {
    IN_USE.get()
}

pub fn use_table(table: Table) {
    IN_USE.set(table);
}

pub fn bindings(scope: Scope) -> impl Iterator<Item = &'static Binding> {
    table().iter().flat_map(|(_, group)| *group).filter(move |binding| binding.scopes.contains(&scope))
}

/// The key that text on the screen names for `action`.
pub fn key_of(action: Action) -> &'static str {
    let mut all = table().iter().flat_map(|(_, group)| *group);
    all.find(|binding| binding.action == action).and_then(|binding| binding.keys.first()).unwrap_or(&"")
}

/// The same, where a text field may keep that key for typing.
pub fn key_in(scope: Scope, action: Action) -> &'static str {
    bindings(scope)
        .find(|binding| binding.action == action)
        .and_then(|binding| binding.keys.first())
        .unwrap_or(&"")
}

/// A key for each choice: its first letter, or its number where that letter is taken.
pub fn choice_keys(choices: &[String]) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    for (index, choice) in choices.iter().enumerate() {
        let letter = choice.chars().next().filter(char::is_ascii_lowercase).map(String::from);
        let is_free = |key: &String| {
            // A search only borrows its keys, and nothing is answered while it lasts.
            let mut lasting = bindings(S::Inbox).filter(|binding| !binding.action.needs_search());
            !keys.contains(key) && !lasting.any(|binding| binding.keys.contains(&key.as_str()))
        };
        keys.push(letter.filter(is_free).unwrap_or_else(|| (index + 1).to_string()));
    }
    keys
}

/// `j`, `G`, `enter`, `ctrl-s`.
pub fn key_name(key: KeyEvent) -> String {
    let name = match key.code {
        KeyCode::Char(' ') => "space".to_owned(),
        KeyCode::Char(character) => character.to_string(),
        KeyCode::BackTab => "shift-tab".to_owned(),
        KeyCode::F(number) => format!("f{number}"),
        KeyCode::PageUp => "pgup".to_owned(),
        KeyCode::PageDown => "pgdn".to_owned(),
        other => format!("{other:?}").to_lowercase(),
    };
    let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
    format!("{}{}{name}", held(KeyModifiers::CONTROL, "ctrl-"), held(KeyModifiers::ALT, "alt-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_whose_letter_is_taken_gets_its_number() {
        let choices = ["keep", "restore", "revise", "stop"].map(String::from);
        assert_eq!(choice_keys(&choices), ["1", "r", "3", "s"]);
    }
}
