pub mod export;
pub mod models;
pub mod repair;
pub mod send;
pub mod serve;
pub mod status;
pub mod tail;
