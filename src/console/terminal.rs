//! Taking the terminal over and giving it back, however the console ends; and hearing from it.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;
use std::{panic, thread};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::Print;
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, raise};

use super::update::Message;
use crate::bell;
use crate::problem::{Problem, Problems, Result, refuse};

static TAKEN: AtomicBool = AtomicBool::new(false);
/// Another program has the terminal, and the signals that its keys send are meant for that one.
static LENT: AtomicBool = AtomicBool::new(false);

/// Buttons and the wheel only. crossterm's own command also reports every movement, each a wake-up.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

/// Asks the reader of input to rest: it drops the first once it does, and goes on when the second closes.
type Rest = (Sender<()>, Receiver<()>);

type Surface = Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// The terminal, for as long as this lives.
pub struct Screen {
    /// Never dropped: that would print, and so panic, once the terminal is closed.
    surface: ManuallyDrop<Surface>,
    rests: Sender<Rest>,
}

impl Screen {
    /// From here on, input, signals and the terminal's closing arrive at `sender`.
    pub fn take(sender: &Sender<Message>) -> Result<Self> {
        if !io::stdout().is_terminal() {
            return refuse("the console needs a terminal", "in a script, use `watchdeck list` or `status`");
        }
        hear_signals(sender.clone()).map_err(unusable)?;
        let (report, quit) = (panic::take_hook(), sender.clone());
        panic::set_hook(Box::new(move |info| {
            give_back();
            report(info);
            let _ = quit.send(Message::Quit);
        }));
        let surface = enter().inspect_err(|_| give_back()).map_err(unusable)?;
        let rests = hear_input(sender.clone());
        hear_hangup(sender.clone());
        Ok(Self { surface: ManuallyDrop::new(surface), rests })
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> Result<()> {
        self.surface.draw(render).map(drop).map_err(unusable)
    }

    pub fn ring(&mut self, title: &str, text: &str) -> Result<()> {
        let terminal = self.surface.backend_mut();
        terminal
            .write_all(bell::ring(title, text).as_bytes())
            .and_then(|()| terminal.flush())
            .map_err(unusable)
    }

    /// Asks the terminal to put `text` on the clipboard (OSC 52).
    pub fn copy(&mut self, text: &str) -> Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text)).map_err(unusable)
    }

    /// Gives the terminal, and all that is typed, to `guest` for as long as it runs.
    pub fn lend<T>(&mut self, guest: impl FnOnce() -> T) -> Result<T> {
        let ((resting, is_resting), (_until_return, wake)) = (mpsc::channel(), mpsc::channel());
        let _ = self.rests.send((resting, wake));
        // The reader is blocked until an event comes, and a resize is one that takes no input.
        raise(SIGWINCH).map_err(unusable)?;
        let _ = is_resting.recv();
        LENT.store(true, Ordering::SeqCst);
        give_back();
        let outcome = guest();
        *self.surface = enter().map_err(unusable)?;
        LENT.store(false, Ordering::SeqCst);
        Ok(outcome)
    }

    /// Stops the process as Ctrl-Z would, and returns when the shell continues it.
    pub fn suspend(&mut self) -> Result<()> {
        give_back();
        emulate_default_handler(SIGTSTP).map_err(unusable)?;
        // A new surface remembers nothing, so the next frame is drawn whole.
        *self.surface = enter().map_err(unusable)?;
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn enter() -> io::Result<Surface> {
    TAKEN.store(true, Ordering::SeqCst);
    terminal::enable_raw_mode()?;
    execute!(
        io::stdout(),
        EnterAlternateScreen,
        Clear(ClearType::All),
        EnableBracketedPaste,
        Print(MOUSE_ON)
    )?;
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 * 1024, io::stdout())))
}

fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            Print(MOUSE_OFF),
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

fn hear_signals(sender: Sender<Message>) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGTSTP])?;
    thread::spawn(move || {
        for signal in signals.forever() {
            match (signal, LENT.load(Ordering::SeqCst)) {
                (SIGINT | SIGQUIT, true) => {}
                (SIGTSTP, true) => drop(emulate_default_handler(SIGTSTP)),
                (SIGTSTP, false) => drop(sender.send(Message::Suspend)),
                _ => drop(sender.send(Message::Quit)),
            }
        }
    });
    Ok(())
}

fn hear_input(sender: Sender<Message>) -> Sender<Rest> {
    let (rests, asked) = mpsc::channel::<Rest>();
    thread::spawn(move || {
        while event::read().is_ok_and(|event| sender.send(Message::Input(event, Instant::now())).is_ok()) {
            if let Ok((resting, wake)) = asked.try_recv() {
                drop(resting);
                let _ = wake.recv();
            }
        }
        let _ = sender.send(Message::Quit);
    });
    rests
}

/// A closed terminal does not always send SIGHUP, and crossterm would read its end forever.
fn hear_hangup(sender: Sender<Message>) {
    thread::spawn(move || {
        let terminal = io::stdout();
        let mut polled = [PollFd::new(&terminal, PollFlags::empty())];
        while poll(&mut polled, None) == Err(rustix::io::Errno::INTR) {}
        if polled[0].revents().intersects(PollFlags::HUP | PollFlags::ERR) {
            let _ = sender.send(Message::Quit);
        }
    });
}

fn unusable(error: io::Error) -> Problems {
    Problem::new(format!("cannot use the terminal: {error}"), "open the console again; runs go on").into()
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again in a terminal of its own, and there fails while it holds the screen.
    #[test]
    fn an_error_and_a_panic_give_the_terminal_back() {
        if let Ok(way) = std::env::var("WAY_TO_FAIL") {
            let _screen = Screen::take(&std::sync::mpsc::channel().0).unwrap();
            return assert_eq!(way, "error", "on purpose");
        }
        for way in ["error", "panic"] {
            let pty = native_pty_system().openpty(PtySize::default()).unwrap();
            let before = pty.master.get_termios();
            let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
            command.args(["--nocapture", "an_error_and_a_panic_give_the_terminal_back"]);
            command.env("WAY_TO_FAIL", way);
            let mut child = pty.slave.spawn_command(command).unwrap();
            drop(pty.slave);
            let mut output = Vec::new();
            let _ = pty.master.try_clone_reader().unwrap().read_to_end(&mut output);
            assert_eq!(child.wait().unwrap().success(), way == "error");
            assert_eq!(pty.master.get_termios(), before);
            let output = String::from_utf8_lossy(&output);
            let (before, afterwards) = output.split_once("\x1b[?1049l\x1b[?25h").expect("it left its screen");
            assert!(before.contains(MOUSE_OFF));
            assert_eq!(afterwards.contains("on purpose"), way == "panic", "{output}");
        }
    }
}
