mod filter;
mod support;
