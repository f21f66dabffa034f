//! TLS to Kafka, and secrets that stay out of every message.

use std::net::{TcpListener, TcpStream};

use crate::harness::*;
use crate::logs::csv_of;

const SECRET: &str = "not-for-any-log";

#[test]
#[ignore = "needs socat and openssl"]
fn the_pipeline_runs_over_tls_and_refuses_an_unknown_certificate() {
    let mut pipeline = Pipeline::on(Cluster::embedded(), 3, &[]);
    let certificate = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem";
    output_of(program("openssl").args(certificate.split(' ')).current_dir(&pipeline.folder));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let listener = format!(
        "OPENSSL-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork,nodelay,cert=cert.pem,key=key.pem,verify=0"
    );
    let _relay = Process::spawn(
        program("socat")
            .args([listener, format!("TCP:{},nodelay", pipeline.cluster.address)])
            .current_dir(&pipeline.folder),
    );
    wait_until("the relay listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    pipeline.cluster.broker().unwrap().advertise(port);
    pipeline.set("brokers", &format!("127.0.0.1:{port}")).set("kafka_security_protocol", "ssl");

    let events = simulated(1, 300, 20, 30);
    std::fs::write(pipeline.folder.path().join("log"), csv_of(&events)).unwrap();
    let refusal = failure_of(&mut pipeline.command(&["send", "log"]));
    assert!(refusal.contains("certificate verify failed"), "{refusal}");
    pipeline.set("kafka_ssl_ca_location", "cert.pem").run(&["send", "log"]);
    let _worker = pipeline.worker("a");
    pipeline.assert_exports(&events);
    Process::spawn(&mut pipeline.command(&["tail", "--from-start"])).line_with("\"items\"");
}

#[test]
fn a_failed_login_names_its_cause_and_not_its_password() {
    let mut pipeline = Pipeline::on(Cluster::embedded(), 3, &[]);
    pipeline
        .set("kafka_security_protocol", "sasl_plaintext")
        .set("kafka_sasl_username", "someone")
        .set("kafka_sasl_password", SECRET);
    // The embedded broker has no SASL.
    let attempts = ["PLAIN", "SCRAM-SHA-512"].map(|mechanism| {
        pipeline
            .set("kafka_sasl_mechanism", mechanism)
            .set("log", "trace")
            .start("worker", mechanism)
    });
    for log in attempts.map(Process::failure) {
        assert!(log.lines().last().unwrap().contains("SASL") && !log.contains(SECRET), "{log}");
    }
    for mistake in [
        format!("kafka.sasl.pasword={SECRET}"),
        format!("kafka.linger.ms={SECRET}"),
        format!("http_token={SECRET} "),
        format!("http_tokn={SECRET}"),
    ] {
        let message = failure_of(&mut pipeline.command(&["worker", "--set", &mistake]));
        assert!(!message.contains(SECRET), "{message}");
    }
}
