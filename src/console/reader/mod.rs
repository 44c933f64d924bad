//! Text from files and agents, made into inert rows of a given width.

mod diff;
mod highlight;
pub mod markdown;
pub mod pager;
pub mod query;
mod structured;
mod table;
pub mod wrap;
