mod contract;
mod filter;
mod formulas;
mod plain;
mod serving;
mod settings;
mod stored;
mod support;
