//! A loopback model server that gives prepared answers in order, and keeps what it was asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Asked {
    /// The request line and the headers.
    pub head: String,
    pub body: Value,
}

pub struct ModelServer {
    pub base_url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl ModelServer {
    /// Each answer is a whole HTTP response. Requests past the last are left waiting.
    pub fn answering(answers: &[String]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let base_url = format!("http://{}/v1", listener.local_addr().unwrap());
        let server = Self { base_url, asked: Arc::default() };
        let (asked, answers) = (server.asked.clone(), answers.to_vec());
        thread::spawn(move || {
            let mut waiting = Vec::new();
            for (turn, mut connection) in listener.incoming().flatten().enumerate() {
                let request = read_request(&connection);
                asked.lock().unwrap().push(request);
                match answers.get(turn) {
                    // The client may hang up first.
                    Some(answer) => drop(connection.write_all(answer.as_bytes())),
                    None => waiting.push(connection),
                }
            }
        });
        server
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

fn read_request(connection: &TcpStream) -> Asked {
    let mut reader = BufReader::new(connection);
    let mut head = String::new();
    while reader.read_line(&mut head).unwrap() > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    Asked { head, body: serde_json::from_slice(&body).unwrap() }
}

/// A response that streams `chunks` and then closes.
pub fn stream(chunks: &[Value]) -> String {
    let events: String = chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
    format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n{events}")
}

/// `headers` are whole lines.
pub fn refusal(status: u16, headers: &str, message: &str) -> String {
    let body = json!({"error": {"message": message}});
    format!("HTTP/1.1 {status} Refused\r\n{headers}connection: close\r\n\r\n{body}")
}

pub fn delta(field: &str, text: &str) -> Value {
    json!({"model": "served-model", "choices": [{"delta": {field: text}, "finish_reason": null}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}
