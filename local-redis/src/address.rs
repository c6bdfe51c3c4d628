//! Where the Redis of a directory listens.

use std::{
    io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

pub(super) const SOCKET: &str = "redis.sock";
/// The shortest `sun_path` among the systems that Hookrun runs on.
const MAX_SOCKET_PATH_BYTES: usize = 103;

/// Its URL works for as long as it is kept.
pub struct LocalAddress {
    pub(super) socket: PathBuf,
    _short_path: Option<TempDir>,
}

impl LocalAddress {
    /// `dir` is absolute. A socket's address has a length limit, so a deep one is reached through a link.
    pub fn of(dir: &Path) -> io::Result<Self> {
        let socket = dir.join(SOCKET);
        if socket.as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
            return Ok(Self { socket, _short_path: None });
        }
        let short = TempDir::with_prefix_in("hookrun-", "/tmp")?;
        std::os::unix::fs::symlink(dir, short.path().join("dir"))?;
        Ok(Self { socket: short.path().join("dir").join(SOCKET), _short_path: Some(short) })
    }

    pub fn url(&self) -> String {
        let mut url = url::Url::parse("redis+unix:///").expect("a valid URL");
        url.set_path(&self.socket.to_string_lossy().replace('%', "%25"));
        url.into()
    }
}
