//! Work on the payloads of many runs, which goes to another thread a lot at a time. That takes longer than most of the work.

use hookrun_core::units::MIB;
use hookrun_store::StoredRun;

const LOT_BYTES: usize = MIB;

/// In order. Each lot has one run, or as many as are small enough to be held together.
pub fn in_lots(runs: Vec<StoredRun>) -> Vec<Vec<StoredRun>> {
    let (mut lots, mut room) = (Vec::<Vec<_>>::new(), None);
    for run in runs {
        // A replay from the archive takes the body of a split along with its item.
        let size = run.payload_size().max(run.summary().body_size as usize);
        room = room.and_then(|room: usize| room.checked_sub(size));
        match lots.last_mut().filter(|_| room.is_some()) {
            Some(lot) => lot.push(run),
            None => {
                room = LOT_BYTES.checked_sub(size);
                lots.push(vec![run]);
            }
        }
    }
    lots
}
