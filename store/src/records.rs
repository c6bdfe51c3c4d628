//! How a run's data is stored: a version byte, then LZ4-compressed protobuf. Lua never looks inside.

use bytes::Bytes;
use hookrun_core::delivery::{Content, Summary};
use hookrun_proto::v1::HttpRequest;
use prost::Message;

use crate::{Error, Result};

const VERSION: u8 = 1;

/// Anything larger is kept beside the stream, where leasing and listing do not pull it through Lua.
pub(crate) const MAX_INLINE_BYTES: usize = 32 * 1024;

/// The `r` field of a stream entry. A stored format.
#[derive(Clone, Message)]
pub(crate) struct RunRecord {
    #[prost(message, required, tag = "1")]
    pub summary: Summary,
    /// What is not kept as a part.
    #[prost(message, required, tag = "2")]
    pub content: Content,
    /// Set for an item of a split.
    #[prost(uint32, optional, tag = "3")]
    pub item_size: Option<u32>,
}

/// What of a request goes in the record, and else its packed head and body. A split's runs share those.
pub(crate) fn arrange(request: HttpRequest, body: Bytes, is_whole: bool) -> (Content, Vec<u8>, Vec<u8>) {
    if is_whole && request.encoded_len() + body.len() <= MAX_INLINE_BYTES {
        return (Content { request: Some(request), body, item: None }, Vec::new(), Vec::new());
    }
    let head = Content { request: Some(request), ..Content::default() };
    (Content::default(), pack(&head), pack(&Content { body, ..Content::default() }))
}

pub(crate) fn pack(message: &impl Message) -> Vec<u8> {
    let mut packed = lz4_flex::block::compress_prepend_size(&message.encode_to_vec());
    packed.insert(0, VERSION);
    packed
}

/// Adds the fields of a packed message to `message`.
pub(crate) fn unpack_into(message: &mut impl Message, packed: &[u8]) -> Result<()> {
    // A damaged length must not be allocated. LZ4 shrinks nothing by more than this.
    let is_plausible =
        |block: &&[u8]| lz4_flex::block::uncompressed_size(block).is_ok_and(|(size, _)| size <= 255 * block.len());
    let block = packed.strip_prefix(&[VERSION]).filter(is_plausible);
    let encoded = block.and_then(|block| lz4_flex::block::decompress_size_prepended(block).ok());
    encoded.and_then(|encoded| message.merge(Bytes::from(encoded)).ok()).ok_or(Error::Damaged("run"))
}
