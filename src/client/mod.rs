//! The clients for the socket.
//!
//! A [`Generator`] keeps a few IDs in a buffer and rides out restarts. Make one for each name and share it.
//!
//! ```no_run
//! # async fn example() -> Result<(), sideflake::client::Error> {
//! let keys = sideflake::client::Generator::new("snowflake");
//! let key: u64 = keys.next().await?;
//! # Ok(()) }
//! ```
//!
//! A [`Client`] makes one request for each call.
//!
//! ```no_run
//! # async fn example() -> Result<(), sideflake::client::Error> {
//! let mut client = sideflake::client::Client::new(sideflake::client::POD_SOCKET);
//! let id: u64 = client.next("snowflake").await?;
//! let codes: Vec<String> = client.batch("code", 100).await?;
//! # Ok(()) }
//! ```

mod batch;
mod buffer;
mod connection;
mod error;
mod fork;
mod generator;
mod http;
mod protocol;
mod replies;
mod shelf;
mod stock;
mod strip;
mod testing;
mod timer;
mod waiting;
mod wall;

#[doc(inline)]
pub use crate::refusal::{Code, Refusal};
pub use batch::Id;
pub use connection::POD_SOCKET;
pub use error::Error;
pub use generator::Generator;
pub use http::Client;
pub use replies::Contents;
#[cfg(feature = "sidecar")]
pub(crate) use replies::Problem;
pub use testing::TestSidecar;
