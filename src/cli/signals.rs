//! The signals that end a command, and those that `run` passes on.

use rustix::process::Signal;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const PASSED_ON: [Signal; 6] = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];
/// Linux's `si_code` for a signal that no process sent.
const SI_KERNEL: i32 = 0x80;

/// Resolves on SIGTERM or SIGINT. Both are caught from this call on.
pub fn termination() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Catches SIGCHLD and the signals to pass on. tokio would not say who sent them.
pub struct Relay(UnboundedReceiver<Caught>);

pub struct Caught {
    pub signal: Signal,
    pub is_from_keyboard: bool,
}

impl Relay {
    /// An ignored signal, as under `nohup`, is left alone, so that a child ignores it too.
    pub fn start() -> std::io::Result<Self> {
        let wanted = PASSED_ON.into_iter().filter(|signal| !is_ignored(*signal)).chain([Signal::CHILD]);
        let mut signals = SignalsInfo::<WithRawSiginfo>::new(wanted.map(Signal::as_raw))?;
        let (sender, receiver) = unbounded_channel();
        std::thread::Builder::new().spawn(move || {
            for info in &mut signals {
                let signal = Signal::from_named_raw(info.si_signo).expect("only named signals are caught");
                let is_from_keyboard = info.si_code == SI_KERNEL && matches!(signal, Signal::INT | Signal::QUIT);
                sender.send(Caught { signal, is_from_keyboard }).ok();
            }
        })?;
        Ok(Self(receiver))
    }

    pub async fn next(&mut self) -> Caught {
        self.0.recv().await.expect("the thread never ends")
    }
}

fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills in the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.as_raw(), std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
