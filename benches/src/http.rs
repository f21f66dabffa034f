//! Steady requests for lists. The users are those of random events, so busy ones are asked for more.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use nextact_schemas::Event;
use serde_json::Value;

use crate::latency::{Schedule, percentiles};

const CONNECTIONS: u32 = 8;

/// By hand, because the client shares the cores with the server.
fn get(stream: &mut BufReader<TcpStream>, address: &str, path: &str) -> anyhow::Result<()> {
    stream
        .get_mut()
        .write_all(format!("GET {path} HTTP/1.1\r\nhost: {address}\r\n\r\n").as_bytes())?;
    let mut head = String::new();
    while stream.read_line(&mut head)? > 2 {}
    anyhow::ensure!(head.starts_with("HTTP/1.1 200"), "{path} gave {head}");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    Ok(stream.read_exact(&mut vec![0; length.unwrap_or_default().parse()?])?)
}

pub fn steady(address: &str, events: &[Event], rate: u32, seconds: u32) -> anyhow::Result<Value> {
    let schedule = Schedule::starting_soon(rate);
    let ask = |connection: u32| -> anyhow::Result<Vec<Duration>> {
        let mut stream = BufReader::new(TcpStream::connect(address)?);
        let mut random = fastrand::Rng::with_seed(connection.into());
        let turns = (connection..rate * seconds).step_by(CONNECTIONS as usize);
        let time = |turn| {
            let user = &events[random.usize(..events.len())].user;
            schedule.wait_for(turn);
            get(&mut stream, address, &format!("/v1/users/{user}/list"))?;
            Ok(schedule.due(turn).elapsed())
        };
        turns.map(time).collect()
    };
    let waits = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..CONNECTIONS).map(|it| scope.spawn(move || ask(it))).collect();
        threads
            .into_iter()
            .map(|it| it.join().expect("no thread panics"))
            .collect::<Result<Vec<_>, _>>()
    })?;
    Ok(percentiles(waits.concat()))
}
