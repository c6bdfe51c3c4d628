//! What holds a run back, in words.

use hookrun_proto::v1::WaitReason;

/// It follows "waits for".
pub fn cause(reason: WaitReason) -> Option<&'static str> {
    Some(match reason {
        WaitReason::Unspecified => return None,
        WaitReason::OrderKey => "an earlier run with its order key",
        WaitReason::Delay => "its delay",
        WaitReason::Throttle => "its throttle",
        WaitReason::Debounce => "its debounce",
        WaitReason::Batch => "its batch",
        WaitReason::Endpoint => "its endpoint",
    })
}
