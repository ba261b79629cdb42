//! Where the IDs of one request go.

pub trait Sink {
    /// How many more it has room for.
    fn missing(&self) -> u32;

    /// How many more it cannot do without. The request waits only for these.
    fn needed(&self) -> u32 {
        self.missing()
    }

    /// The last ID of a client that has had a strip. It takes only higher ones.
    fn after(&self) -> Option<u64> {
        None
    }

    /// Takes one ID. Its first part is often empty.
    fn push(&mut self, id: [&[u8]; 2]);

    /// Takes `count` consecutive decimal IDs.
    fn push_run(&mut self, first: u64, count: u32);
}
