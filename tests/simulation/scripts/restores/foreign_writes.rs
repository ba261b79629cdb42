//! Somebody puts an older state of one record back.

use sideflake::admin::{AdminError, Remains};
use sideflake::record::Address;
use sideflake::refusal::Code;

use crate::scripts::{LEASE, counter_of, file, guarded_pool};
use crate::world::{Cluster, Fate, Order, SECOND, World};

impl World {
    fn put_back(&mut self, saved: &Cluster, address: &Address) {
        self.clusters[0].put_foreign(address, saved.get(address).unwrap().clone());
    }
}

#[test]
fn a_foreign_counter_is_lost_until_it_is_advanced() {
    let mut world = guarded_pool("");
    let (saved, a) = (world.clusters[0].clone(), world.serve(0));
    world.ask(a, "row", 100).unwrap();
    world.terminate(a, SECOND);
    world.put_back(&saved, &counter_of("row"));
    let b = world.serve(0);
    assert_eq!(world.ask(b, "row", 1), Err(Code::CounterFrozen));
    world.command(Order::AdvanceTo("row".parse().unwrap(), None, 101)).unwrap();
    world.run(2 * SECOND);
    assert_eq!(world.one(b, "row").number(), 101);
}

#[test]
fn a_foreign_lease_is_quarantined_by_a_sidecar_or_by_apply() {
    for is_applied in [false, true] {
        let mut world = guarded_pool("");
        let (saved, a) = (world.clusters[0].clone(), world.serve(0));
        world[a].link.fate = Some(Fate::Refused);
        world.put_back(&saved, &LEASE);
        if is_applied {
            world.apply("{}");
            assert!(world.lease().unwrap().ceiling > Some(world.span_of(a).ceiling));
        }
        world.serve(0);
    }
}

#[test]
fn its_holder_takes_a_foreign_lease_back() {
    let mut world = guarded_pool("");
    let (saved, a) = (world.clusters[0].clone(), world.serve(0));
    world.put_back(&saved, &LEASE);
    for _ in 0..60 {
        world.one(a, "flake");
        world.run(SECOND);
    }
}

#[test]
fn a_foreign_pool_record_is_a_copy_until_it_is_recovered() {
    let mut world = guarded_pool("");
    let saved = world.clusters[0].clone();
    // A command that had checked the record before does not make it ours.
    let advance = world.start_command(0, Order::AdvanceTo("row".parse().unwrap(), None, 50));
    let read = world.intercept(advance, |call| *call.address() == counter_of("row"));
    world.put_back(&saved, &Address::Pool);
    world.land(read, Fate::Answered);
    _ = world.finish(advance);

    let a = world.start_sidecar(0, 0);
    world.run(3 * SECOND);
    assert!(world.ask(a, "flake", 1).is_err());
    assert!(matches!(world.command(Order::Apply(file(""))), Err(AdminError::Unsafe(_))));
    world.command(Order::Recover(Remains::default())).unwrap();
    world.await_span(a);
}
