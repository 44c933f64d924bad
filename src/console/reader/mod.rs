//! Text from files and agents, made into inert rows of a given width.

mod diff;
mod highlight;
pub mod markdown;
pub mod pager;
mod plan;
pub mod query;
mod structured;
mod table;
pub mod verbatim;
pub mod wrap;
