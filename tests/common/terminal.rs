//! The real binary in a pseudo-terminal, and the screen that a terminal would show of it.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use super::{BINARY, Bench, PATIENCE, wait_until};

const SIZE: PtySize = PtySize { rows: 30, cols: 120, pixel_width: 0, pixel_height: 0 };

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    /// None once the terminal is closed.
    device: Option<Device>,
    seen: Arc<Mutex<Seen>>,
    modes_at_first: String,
}

struct Device {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    reader: JoinHandle<()>,
}

struct Seen {
    parser: vt100::Parser,
    bytes: Vec<u8>,
    closing: bool,
}

impl Terminal {
    pub fn open(bench: &Bench, arguments: &[&str]) -> Self {
        Self::running(bench, BINARY, arguments)
    }

    pub fn running(bench: &Bench, program: &str, arguments: &[&str]) -> Self {
        let pty = native_pty_system().openpty(SIZE).unwrap();
        let modes_at_first = format!("{:?}", pty.master.get_termios());
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
        command.cwd(&bench.project);
        command.env_clear();
        command.env("TERM", "xterm-256color");
        bench.environment().into_iter().for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command).unwrap();

        let [rows, columns] = [SIZE.rows, SIZE.cols].map(|length| NonZeroU16::new(length).unwrap());
        let parser = vt100::Parser::new(rows, columns, 0);
        let seen = Arc::new(Mutex::new(Seen { parser, bytes: Vec::new(), closing: false }));
        let (mut output, shared) = (pty.master.try_clone_reader().unwrap(), Arc::clone(&seen));
        let reader = thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let mut seen = shared.lock().unwrap();
                seen.parser.process(&buffer[..length]);
                seen.bytes.extend(&buffer[..length]);
                if seen.closing {
                    break;
                }
            }
        });
        let device = Device { keyboard: pty.master.take_writer().unwrap(), master: pty.master, reader };
        Self { child, device: Some(device), seen, modes_at_first }
    }

    pub fn press(&mut self, keys: &str) {
        self.device.as_mut().unwrap().keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn paste(&mut self, text: &str) {
        self.press(&format!("\x1b[200~{text}\x1b[201~"));
    }

    pub fn text(&self) -> String {
        self.seen.lock().unwrap().parser.screen().contents()
    }

    pub fn rows(&self) -> Vec<String> {
        self.seen.lock().unwrap().parser.screen().rows(0, SIZE.cols).collect()
    }

    /// Everything that the program has sent to the terminal so far, which may end within a character.
    pub fn received(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().bytes).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let start = Instant::now();
        while !self.text().contains(text) {
            assert!(start.elapsed() < PATIENCE, "`{text}` never showed:\n{}", self.text());
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Whether a shell would find the terminal as it left it.
    pub fn is_restored(&self) -> bool {
        let seen = self.seen.lock().unwrap();
        let screen = seen.parser.screen();
        let modes = format!("{:?}", self.device.as_ref().unwrap().master.get_termios());
        !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
            && modes == self.modes_at_first
    }

    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_raw(self.child.process_id().unwrap() as i32).unwrap();
        kill_process(pid, signal).unwrap();
    }

    /// As when its window is closed.
    pub fn close(&mut self) {
        let Device { master, reader, .. } = self.device.take().unwrap();
        self.seen.lock().unwrap().closing = true;
        // The reader holds the terminal open until its read returns, which a redraw brings about.
        master.resize(PtySize { cols: SIZE.cols - 1, ..SIZE }).unwrap();
        reader.join().unwrap();
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        wait_until("the program has ended", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
