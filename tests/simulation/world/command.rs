//! An operator's command: the production `Admin`, polled by hand so that it can pause or die between any two calls.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use sideflake::admin::{
    Admin, AdminError, AdvanceOptions, ApplyOptions, Creation, Export, Line, RecoverOptions, Remains, Target,
};
use sideflake::id::key::PoolKey;
use sideflake::pool::{Name, PoolFile};
use sideflake::record::{Call, Lane, Outcome, Request, StoreError};
use sideflake::store::Store;
use sideflake::time::Now;

use super::{CallNumber, Id};

const CREATE: ApplyOptions = ApplyOptions { dry_run: false, creation: Creation::Always };

#[derive(Clone, Debug)]
pub enum Order {
    Apply(PoolFile),
    /// With the checks of Redis, and with or without `--redis-durable`.
    CheckedApply {
        file: PoolFile,
        is_durable: bool,
    },
    AdvanceTo(Name, Lane, u64),
    AdvancePast(Name, Vec<Id>),
    /// `advance --to 0`. The other two pass `--force`.
    Thaw(Name),
    Retire(Name),
    Recover(Remains),
    /// With `--new-key`.
    RecoverWithoutKey(Remains),
    Export {
        freeze: bool,
    },
    /// `import --request`.
    Request {
        settings: PoolFile,
        source_retired: bool,
        printed: Printed,
    },
    ExportFor {
        request: Request,
        freeze: bool,
    },
    Import(Export),
    TakeBack {
        file: Option<PoolFile>,
        force: bool,
    },
}

/// Where a request is printed to.
pub type Printed = Rc<RefCell<Option<Request>>>;

pub type Finished = Result<Option<Export>, AdminError>;

pub struct Command {
    port: Rc<Port>,
    future: Pin<Box<dyn Future<Output = Finished>>>,
}

impl Command {
    pub fn new(order: Order, new_key: PoolKey) -> Self {
        let port = Rc::new(Port {
            is_durable: matches!(order, Order::CheckedApply { is_durable: true, .. }),
            ..Port::default()
        });
        let store = Rc::clone(&port);
        let future = Box::pin(async move {
            let admin = Admin { store: &*store, clock: &|| store.now.get() };
            let forced = AdvanceOptions { force: true, ..AdvanceOptions::default() };
            match order {
                Order::Apply(file) => drop(admin.apply(&file, &new_key, CREATE).await?),
                Order::CheckedApply { file, .. } => drop(admin.check_and_apply(&file, &new_key, CREATE).await?),
                Order::AdvanceTo(name, day, value) => {
                    drop(admin.advance(&name, Target::To { value, day }, forced).await?)
                }
                Order::AdvancePast(name, ids) => {
                    let mut lines =
                        ids.iter().enumerate().map(|(number, id)| Ok(Line { number, text: id.text().to_owned() }));
                    admin.advance(&name, Target::PastIds(&mut lines), forced).await?;
                }
                Order::Thaw(name) => {
                    drop(admin.advance(&name, Target::To { value: 0, day: None }, AdvanceOptions::default()).await?)
                }
                Order::Retire(name) => drop(admin.retire(&name, false).await?),
                Order::Recover(remains) => drop(admin.recover(&remains, &new_key, RecoverOptions::default()).await?),
                Order::RecoverWithoutKey(remains) => {
                    admin.recover(&remains, &new_key, RecoverOptions { new_key: true, dry_run: false }).await?;
                }
                Order::Export { freeze } => return admin.export(freeze).await.map(Some),
                Order::Request { settings, source_retired, printed } => {
                    let nonce = u128::from_be_bytes(new_key.0.as_chunks().0[0]);
                    let request = admin.request(&settings, source_retired, "a target", nonce).await?;
                    printed.replace(Some(Request::from_json(&request.to_json()).expect("it can be read back")));
                }
                Order::ExportFor { request, freeze } => return admin.export_for(&request, freeze).await.map(Some),
                Order::Import(export) => drop(admin.import(&export, &PoolFile::default(), false).await?),
                Order::TakeBack { file, force } => drop(admin.take_back(file.as_ref(), force).await?),
            }
            Ok(None)
        });
        Self { port, future }
    }

    pub fn answer(&mut self, task: CallNumber, outcome: Outcome) {
        let waiting = &mut self.port.calls.borrow_mut()[task];
        waiting.outcome = Some(outcome);
        waiting.waker.take().into_iter().for_each(Waker::wake);
    }

    /// Runs on until it has finished, or gives the new calls that it waits for.
    pub fn resume(&mut self, now: Now) -> Result<Finished, Vec<(CallNumber, Call)>> {
        self.port.now.set(now);
        match self.future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(finished) => Ok(finished),
            Poll::Pending => Err(self.port.unsent.take()),
        }
    }
}

#[derive(Default)]
struct Port {
    now: Cell<Now>,
    is_durable: bool,
    unsent: RefCell<Vec<(CallNumber, Call)>>,
    calls: RefCell<Vec<Waiting>>,
}

#[derive(Default)]
struct Waiting {
    outcome: Option<Outcome>,
    /// Of calls that run at once, only those that were woken are polled.
    waker: Option<Waker>,
}

impl Port {
    async fn call_once(&self, call: &Call) -> Outcome {
        let task = self.calls.borrow().len();
        self.calls.borrow_mut().push(Waiting::default());
        self.unsent.borrow_mut().push((task, call.clone()));
        poll_fn(|context| {
            let waiting = &mut self.calls.borrow_mut()[task];
            waiting.waker = Some(context.waker().clone());
            waiting.outcome.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// Like the real stores, it repeats a call that got no answer, swaps too.
impl Store for Port {
    fn is_stated_durable(&self) -> bool {
        self.is_durable
    }

    async fn call(&self, call: &Call) -> Outcome {
        match self.call_once(call).await {
            Err(StoreError::Unavailable(_)) => self.call_once(call).await,
            outcome => outcome,
        }
    }
}
