mod contract;
mod filter;
mod formulas;
mod plain;
mod settings;
mod stored;
mod support;
