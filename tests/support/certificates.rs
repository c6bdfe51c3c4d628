use std::path::Path;

use tokio::process::Command;

use super::finish;

/// Writes an authority, `ca.pem`, and `cert.pem` with `key.pem` for either end of a connection on 127.0.0.1.
pub async fn make_certificates(dir: &Path) {
    let key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    std::fs::create_dir_all(dir).unwrap();
    for line in [
        format!("{key} -subj /CN=ca -keyout ca.key -out ca.pem"),
        format!("{key} -subj /CN=node -keyout key.pem -out cert.pem {leaf}"),
    ] {
        finish(Command::new("openssl").args(line.split(' ')).current_dir(dir)).await.ok();
    }
}
