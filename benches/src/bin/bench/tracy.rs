//! Stands in for Tracy's viewer. It runs here so that its time is not charged to Tracy.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::programs::{Figures, Program};

/// That of tracy-client-sys 0.31.
const PROTOCOL: u32 = 83;
/// The client's answer to a handshake that it accepts.
const WELCOME: u8 = 1;

/// Runs a program that has Tracy's client in it, and gives what the client sent as `bytes`.
pub(crate) fn run_with_reader(program: &Program, arguments: &str) -> io::Result<Figures> {
    let free_port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let has_ended = AtomicBool::new(false);
    let (figures, bytes) = std::thread::scope(|scope| {
        let reader = scope.spawn(|| discard_all(free_port, &has_ended));
        let figures = program.run(arguments, &[("TRACY_PORT", &free_port.to_string())]);
        has_ended.store(true, Ordering::Relaxed);
        (figures, reader.join().expect("the reader failed"))
    });
    match (figures, bytes) {
        (Ok(mut figures), Ok(bytes)) => {
            figures.insert("bytes".to_owned(), bytes as f64);
            Ok(figures)
        }
        (Err(run), Err(reader)) => Err(io::Error::other(format!("{run}\nthe reader: {reader}"))),
        (Err(error), _) | (_, Err(error)) => Err(error),
    }
}

/// Connects as soon as the client listens, and counts the bytes until its process ends.
fn discard_all(port: u16, has_ended: &AtomicBool) -> io::Result<usize> {
    let mut client = loop {
        std::thread::sleep(Duration::from_millis(20));
        match TcpStream::connect((Ipv4Addr::LOCALHOST, port)) {
            Ok(client) => break client,
            Err(error) if has_ended.load(Ordering::Relaxed) => return Err(error),
            Err(_) => {}
        }
    };
    client.write_all(&[b"TracyPrf".as_slice(), &PROTOCOL.to_le_bytes()].concat())?;
    let mut answer = [0];
    client.read_exact(&mut answer)?;
    if answer != [WELCOME] {
        return Err(io::Error::other(format!("Tracy's client refused protocol {PROTOCOL}")));
    }
    let (mut buffer, mut bytes) = (vec![0; 256 << 10], 0);
    while let length @ 1.. = client.read(&mut buffer)? {
        bytes += length;
    }
    Ok(bytes)
}
