//! What the fuzz targets need of the store's decoders.

use bytes::Bytes;
use hookrun_core::{delivery::Content, output, spooling::Spooled};
use hookrun_proto::v1::OutputFormat;
use prost::Message;

use crate::{
    CallbackId, Cursor, LeaseToken, OperationId, RefusalCursor, RunId, Session, TriggerId, UrlKey,
    archive::packs::{Directory, Pack},
    format::{
        frame::{Entry, Event, Frame, Framer, LooseFrame},
        records::unpack_into,
        spool::{SpoolPiece, record_of},
        tokens::{TokenKey, partition_of, ticket_of},
    },
    history::changes,
};

/// Reads the bytes as an attachment, as a frame, and as the inside of one.
pub fn read_record(bytes: &[u8]) {
    let _ = unpack_into(&mut Content::default(), bytes);
    if let Ok(frame) = Frame::open(Bytes::copy_from_slice(bytes)) {
        let _ = (frame.event(0), frame.payload(0), frame.without_unused([0; 8], &[1, 0]));
    }
    let Ok(event) = Event::decode(bytes) else { return };
    let (entry, mut framer) = (Entry::new(&event, Bytes::copy_from_slice(bytes)), Framer::new(None));
    framer.push(&entry);
    let frame = Frame::open(framer.take().remove(0).bytes.into()).expect("what was packed opens");
    let (read_back, body) =
        (frame.event(0).ok().flatten().expect("it has the event"), frame.payload(0).cloned().expect("and its payload"));
    assert!(read_back.summary == event.summary && read_back.request == event.request && body == bytes);
    let _ =
        output::render(&event.summary, &Content { request: event.request, body, item: None }, OutputFormat::Envelope);
}

/// Reads the bytes as a file of the spool, as damage between two of its records, and as the inside of one.
pub fn read_spool(bytes: &[u8]) {
    assert_eq!(SpoolPiece::all(bytes).map(|(_, length)| length).sum::<usize>(), bytes.len());
    let file = [&record_of(b"before"), bytes, &record_of(bytes)].concat();
    let pieces: Vec<_> = SpoolPiece::all(&file).map(|(piece, _)| piece).collect();
    let [first, between @ .., last] = &pieces[..] else { panic!("a record is missing") };
    // The fuzzer can copy a checksum, and so make a true record that reaches into the next.
    let is_forged = between.iter().any(|piece| matches!(piece, SpoolPiece::Record(_)));
    assert!(*first == SpoolPiece::Record(b"before") && (is_forged || *last == SpoolPiece::Record(bytes)));
    let _ = unpack_into(&mut Spooled::default(), bytes);
    if let Ok(spooled) = <Spooled as prost::Message>::decode(bytes) {
        let _ = (spooled.head(), spooled.arrival.url_token());
    }
}

/// Reads the bytes as a pack's frame. Then takes them as a mask and as payloads, a line each: those that the mask keeps
/// must outlast being framed, cut down and archived.
pub fn read_frames(bytes: &[u8]) -> Option<()> {
    if let Ok(mut loose) = LooseFrame::decode(bytes) {
        loose.keep_only(|index| index % 2 == 0);
        assert_eq!(loose.links().count(), loose.event_count());
        let _ = loose.into_frame().map(|frame| (frame.weight(), frame.event(0), frame.payload(0).cloned()));
    }
    let (mask, lines) = bytes.split_first()?;
    let is_kept = |index: usize| mask >> (index % 8) & 1 == 1;
    let payloads: Vec<_> = lines.split(|byte| *byte == b'\n').map(Bytes::copy_from_slice).collect();
    let entry = |(payload, nonce): (&Bytes, _)| Entry::new(&Event { nonce, ..Event::default() }, payload.clone());
    let (entries, mut framer): (Vec<_>, _) = (payloads.iter().zip(0..).map(entry).collect(), Framer::new(None));
    entries.iter().for_each(|entry| framer.push(entry));
    let mut first = 0;
    for packed in framer.take() {
        let (whole, count) = (Bytes::from(packed.bytes), packed.event_count);
        let users = Vec::from_iter((0..count).map(|index| u32::from(is_kept(index))));
        let cut = Frame::open(whole.clone()).and_then(|frame| frame.without_unused(packed.id, &users));
        let mut loose = LooseFrame::of(packed.id, 0, whole);
        loose.keep_only(is_kept);
        let archived = LooseFrame::decode(&loose.encode_to_vec()[..]).expect("what was encoded decodes").into_frame();
        for frame in [cut.and_then(|cut| Frame::open(cut.bytes.into())), archived] {
            let frame = frame.expect("what was packed opens");
            for (index, number) in (first..first + count).enumerate() {
                let event = frame.event(index).expect("each event has its place");
                let found = event.map(|event| (event.nonce, frame.payload(index).cloned().expect("and its payload")));
                assert_eq!(found, is_kept(index).then(|| (number as u64, payloads[number].clone())));
            }
        }
        first += count;
    }
    assert_eq!(first, payloads.len());
    Some(())
}

/// Reads the bytes as what Redis keeps of a pack, and as its directory.
pub fn read_pack_records(bytes: &[u8]) {
    if let Ok(pack) = Pack::parse(&String::from_utf8_lossy(bytes)) {
        assert_eq!(pack.first_chunk().range().end, pack.last_chunk().offset);
        assert_eq!(pack.last_chunk().range().end, pack.size);
        let _ = (pack.partition(), pack.trigger());
        assert_eq!(Pack::parse(&pack.to_string()).ok(), Some(pack));
    }
    let listed = Directory::decode(bytes).into_iter().flat_map(|it| it.chunks.into_iter().chain(it.attachments));
    assert!(listed.map(|listed| listed.extent().range()).all(|range| range.start <= range.end));
}

/// Reads the bytes as an entry of the feed of changes, and as what follows a trigger's id in one.
pub fn read_changes(bytes: &[u8]) -> Option<()> {
    let _ = changes::runs_in(bytes.into());
    changes::runs_in([TriggerId([0; _]).to_string().as_bytes(), b"\0", bytes].concat()).ok().map(drop)
}

/// A cursor that is handed on means the same.
pub fn read_cursor(text: &str) {
    assert!(Cursor::parse(text).is_none_or(|cursor| Cursor::parse(&cursor.to_string()) == Some(cursor)));
    let respell = |text: &str| RefusalCursor::parse(text).map(|cursor| cursor.to_string());
    assert!(respell(text).is_none_or(|spelling| respell(&spelling) == Some(spelling)));
    assert!(OperationId::parse(text).is_none_or(|id| id.as_str() == text));
}

/// An id has one spelling.
pub fn read_token(text: &str) {
    let spellings = [
        RunId::parse(text).map(|id| id.to_string()),
        CallbackId::parse(text).map(|id| id.to_string()),
        LeaseToken::parse(text).map(|token| token.to_string()),
    ];
    assert!(spellings.iter().flatten().all(|spelling| spelling == text));
    let key = TokenKey::new(b"key".into());
    let _ = (partition_of(text), ticket_of(text), UrlKey::within(text), Session::parse(text), key.request_place(text));
}
