//! The user's git repository: worktrees beside it, what a change touches, and landing one on a branch.

mod git;
pub mod landing;
pub mod protected;
mod repository;
mod worktree;

pub use self::repository::Repository;
pub use self::worktree::{Worktree, Worktrees};
