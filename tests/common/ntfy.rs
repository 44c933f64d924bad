//! A loopback stand-in for an ntfy server. `scripts/check_away.py` uses the real one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};

use super::wait_until;

#[derive(Default)]
pub struct State {
    pub messages: Vec<Value>,
    pub deleted: Vec<String>,
    /// The request lines and headers.
    pub heads: Vec<String>,
    /// In place of every answer. An empty one leaves the client waiting.
    pub fault: Option<&'static str>,
    replies: Vec<String>,
    listeners: Vec<TcpStream>,
    waiting: Vec<TcpStream>,
}

pub struct Ntfy {
    pub server: String,
    state: Arc<Mutex<State>>,
}

impl Ntfy {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let ntfy =
            Self { server: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = ntfy.state.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|connection| serve(connection, &state)));
        ntfy
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn reply(&self, text: &str) {
        self.state().reply(text);
    }

    /// The latest message that holds `text`, once there is one.
    pub fn message(&self, text: &str) -> Value {
        let find = || {
            self.state()
                .messages
                .iter()
                .rfind(|message| message["message"].as_str().unwrap().starts_with(text))
                .cloned()
        };
        wait_until(&format!("a message starts with `{text}`"), || find().is_some());
        find().unwrap()
    }
}

impl State {
    fn reply(&mut self, text: &str) {
        let line = format!("{}\n", json!({ "event": "message", "message": text }));
        self.listeners.retain_mut(|listener| listener.write_all(line.as_bytes()).is_ok());
        self.replies.push(line);
    }
}

fn serve(mut connection: TcpStream, state: &Mutex<State>) {
    let (mut reader, mut head, mut body) = (BufReader::new(&connection), String::new(), String::new());
    while reader.read_line(&mut head).unwrap_or(0) > "\r\n".len() {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))
        .map_or(0, |length| length.parse().unwrap());
    if reader.take(length).read_to_string(&mut body).is_err()
        || !head.ends_with("\n")
        || (body.len() as u64) < length
    {
        return;
    }
    let (mut state, words) = (state.lock().unwrap(), head.split(' ').collect::<Vec<_>>());
    state.heads.push(head.clone());
    let mut answer = "{}".to_owned();
    match (state.fault, words[0], words[1]) {
        (Some(""), ..) => return state.waiting.push(connection),
        (Some(fault), ..) => answer = fault.to_owned(),
        (None, "POST", "/") => state.messages.push(serde_json::from_str(&body).unwrap()),
        (None, "POST", _) => state.reply(&body),
        (None, "DELETE", path) => state.deleted.push(path.rsplit('/').next().unwrap().to_owned()),
        (None, _, path) => {
            answer = state.replies.concat();
            if !path.contains("poll=1") {
                state.listeners.push(connection.try_clone().unwrap());
            }
        }
    }
    let _ = write!(connection, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{answer}");
}
