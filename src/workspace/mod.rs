//! The user's git repository: worktrees beside it, what a change touches, and landing one on a branch.

pub mod copy;
mod git;
mod invoked;
pub mod landing;
pub mod protected;
mod repository;
mod trailers;
mod worktree;
mod worktrees;

pub use self::invoked::Invoked;
pub use self::repository::Repository;
pub use self::worktree::{Ignored, Worktree};
pub use self::worktrees::Worktrees;
