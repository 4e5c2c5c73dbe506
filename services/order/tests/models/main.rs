//! Small models of two protocols, explored exhaustively. Each holds with all its safeguards, and has a counterexample
//! without any one of them. They show why the code is as it is; the simulations and the system tests run the code itself.

mod fence;
mod pay_against_expiry;
