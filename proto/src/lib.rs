//! Hookrun's gRPC API, generated from the `.proto` files in `hookrun/v1`.

/// The package `hookrun.v1`.
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("hookrun.v1");
}

/// The encoded `FileDescriptorSet` of the API, comments included, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
