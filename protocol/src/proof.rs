//! Shows the daemon that a client is not confined.
//!
//! The client makes a file in the state folder, which no confined process can do, and the daemon
//! removes it. The file is named by the hash of a secret, so that listing the folder gives nothing away.
//! This proves that the caller is unconfined, not that it is a person.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Folders;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proof(String);

impl Proof {
    pub fn new(folders: &Folders) -> io::Result<Self> {
        let proof = Self(nonce()?);
        Folders::make_private(&folders.state)?;
        File::create_new(proof.file(folders))?;
        Ok(proof)
    }

    /// True once for each proof that was made.
    pub fn redeem(&self, folders: &Folders) -> bool {
        fs::remove_file(self.file(folders)).is_ok()
    }

    fn file(&self, folders: &Folders) -> PathBuf {
        folders.state.join(format!("proof-{:x}", Sha256::digest(&self.0)))
    }
}

/// 128 random bits, in hex.
pub fn nonce() -> io::Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}
