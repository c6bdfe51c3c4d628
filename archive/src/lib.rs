//! Objects in a folder or an S3 bucket, and the packs that Hookrun keeps in them. It knows nothing of what packs hold.

mod objects;
mod pack;
mod pages;

pub use self::{
    objects::Archive,
    pack::{Extent, PackKey, PackWriter},
    pages::Pages,
};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("the archive's URL is not valid: {0}; expected file:///PATH or s3://BUCKET/PREFIX")]
    BadUrl(String),
    /// It cannot be reached, or refuses: for its credentials, or because it is full.
    #[error("the archive cannot be used: {0}")]
    Away(String),
    #[error("the archive has lost the pack {0}")]
    Missing(String),
    #[error("the archive's pack {0} is damaged")]
    Damaged(String),
    /// The store refuses this object, and may refuse all.
    #[error("the archive's pack {name} cannot be read: {cause}")]
    Unreadable { name: String, cause: String },
}
