//! Bounds the open connections and the memory that they hold.
//!
//! When either runs out, the oldest connection is dropped and never the newest refused, so that clients
//! which stall cannot lock others out. An honest client that is dropped simply asks again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use phasewall_protocol::MAX_MESSAGE_BYTES;
use tokio::task::AbortHandle;

/// For each [`Stage`]. Together they stay below the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 256;
/// What a connection may hold without asking.
pub const SMALL_BYTES: usize = 16 << 10;
const MAX_HELD_BYTES: usize = MAX_MESSAGE_BYTES + (8 << 20);

#[derive(Clone, Default)]
pub struct Crowd(Rc<RefCell<Seats>>);

/// Each has room of its own, so that a flood of one kind pushes out none of another.
#[derive(Clone, Copy)]
pub enum Stage {
    Sending,
    Served,
    /// Stays to hear of changes.
    Listening,
}

#[derive(Default)]
struct Seats {
    next: u64,
    /// Oldest first.
    sending: BTreeMap<u64, Seat>,
    served: BTreeMap<u64, Seat>,
    listening: BTreeMap<u64, Seat>,
}

struct Seat {
    task: AbortHandle,
    bytes: usize,
}

/// A connection's place in the crowd.
pub struct Ticket {
    crowd: Crowd,
    number: u64,
}

impl Crowd {
    pub fn admit<F: Future<Output = ()> + 'static>(&self, serve: impl FnOnce(Ticket) -> F) {
        let mut seats = self.0.borrow_mut();
        seats.next += 1;
        let number = seats.next;
        let task = tokio::task::spawn_local(serve(Ticket { crowd: self.clone(), number })).abort_handle();
        seats.put(Stage::Sending, number, Seat { task, bytes: 0 });
    }

    /// For when the process has run out of descriptors before the crowd is full.
    pub fn thin_out(&self) {
        let seats = &mut *self.0.borrow_mut();
        let larger = if seats.sending.len() >= seats.listening.len() {
            &mut seats.sending
        } else {
            &mut seats.listening
        };
        for _ in 0..larger.len().div_ceil(2) {
            drop_oldest(larger);
        }
    }
}

impl Seats {
    fn put(&mut self, stage: Stage, number: u64, mut seat: Seat) {
        let seats = match stage {
            Stage::Sending => &mut self.sending,
            Stage::Served => &mut self.served,
            Stage::Listening => {
                seat.bytes = 0;
                &mut self.listening
            }
        };
        if seats.len() >= MAX_CONNECTIONS {
            drop_oldest(seats);
        }
        seats.insert(number, seat);
    }

    fn take(&mut self, number: u64) -> Option<Seat> {
        [&mut self.sending, &mut self.served, &mut self.listening]
            .into_iter()
            .find_map(|seats| seats.remove(&number))
    }
}

fn drop_oldest(seats: &mut BTreeMap<u64, Seat>) {
    if let Some((_, oldest)) = seats.pop_first() {
        oldest.task.abort();
    }
}

impl Ticket {
    pub fn move_on(&self, stage: Stage) {
        let mut seats = self.crowd.0.borrow_mut();
        if let Some(own) = seats.take(self.number) {
            seats.put(stage, self.number, own);
        }
    }

    /// Waits until this connection may hold `bytes`.
    pub async fn hold(&self, bytes: usize) {
        while !self.try_hold(bytes.min(MAX_MESSAGE_BYTES)) {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    fn try_hold(&self, bytes: usize) -> bool {
        let Seats { sending, served, .. } = &mut *self.crowd.0.borrow_mut();
        let others = sending.iter().chain(served.iter()).filter(|(number, _)| **number != self.number);
        if others.map(|(_, seat)| seat.bytes).sum::<usize>() + bytes <= MAX_HELD_BYTES {
            sending
                .get_mut(&self.number)
                .or(served.get_mut(&self.number))
                .into_iter()
                .for_each(|own| own.bytes = bytes);
            return true;
        }
        let older = sending.range(..self.number).find(|(_, seat)| seat.bytes > 0).map(|(number, _)| *number);
        if let Some(older) = older.and_then(|number| sending.remove(&number)) {
            older.task.abort();
        }
        false
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.crowd.0.borrow_mut().take(self.number);
    }
}
