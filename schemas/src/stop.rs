use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// The request to shut down, shared by every thread.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<(Mutex<bool>, Condvar)>);

impl Stop {
    pub fn request(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    pub fn is_requested(&self) -> bool {
        *self.0.0.lock()
    }

    /// Waits for `pause`, or less if a stop is requested. Returns whether one was.
    pub fn wait(&self, pause: Duration) -> bool {
        let mut requested = self.0.0.lock();
        self.0.1.wait_while_for(&mut requested, |requested| !*requested, pause);
        *requested
    }
}
