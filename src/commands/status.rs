//! `status`.

use crate::connect;
use crate::settings::Settings;
use crate::status::Status;

pub fn run(settings: &Settings, json: bool) -> anyhow::Result<()> {
    let pipeline = connect::existing(settings)?;
    let status = Status::gather(&pipeline)?;
    if json {
        println!("{}", serde_json::to_string_pretty(&status)?);
    } else {
        print!("{status}");
    }
    Ok(())
}
