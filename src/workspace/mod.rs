//! The user's git repository: worktrees beside it, what a change touches, and landing one on a branch.

mod branch_files;
mod build_cache;
mod checkout_reads;
mod checkout_view;
mod checkouts;
mod clone;
pub mod commits;
pub mod copy;
mod disk;
mod git;
mod github;
mod invoked;
pub mod landing;
mod locks;
mod patch;
pub mod pnpm;
pub mod protected;
mod remotes;
mod repository;
mod reverts;
mod snapshot;
mod spares;
mod submodules;
mod task_branch;
pub mod trailers;
#[cfg(feature = "temporal")]
mod transfer;
mod trees;
mod worktree;
mod worktrees;

pub use self::checkout_reads::CheckoutReads;
pub use self::checkout_view::{CheckoutView, Placed, tracked_files};
pub use self::disk::{off_thread, try_lock};
pub use self::git::check_version;
pub use self::github::Github;
pub use self::locks::Slot;
pub use self::repository::{Merge, OWN_BRANCHES, Repository, checkout_top};
pub use self::reverts::REVERTS;
pub use self::trees::Change;
pub use self::worktree::{Purpose, Workdir, Worktree};
pub use self::worktrees::{Worktrees, state_folder};
