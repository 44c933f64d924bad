//! Text from files and agents, made into inert rows of a given width.

pub mod markdown;
pub mod pager;
mod table;
pub mod wrap;
