//! The driver for Rust; see ../driver.py. With the argument `async` it uses the async calls.

use std::fmt::Debug;
use std::time::{Duration, UNIX_EPOCH};
use std::{env, io, process, thread};

use sideflake::client::{Client, Error, Generator, Id, TestSidecar};

unsafe extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
}

fn main() {
    let (mut generator, mut has_integers, mut sidecar) = (Generator::new(""), true, None);
    for line in io::stdin().lines().map(Result::unwrap) {
        let words: Vec<&str> = line.split(' ').collect();
        let mut outcome = Ok("null".into());
        match words[..] {
            ["open", name, form, timeout, buffered] => {
                generator = Generator::new(name).timeout(millis(timeout)).buffered(buffered == "1");
                generator = sidecar.iter().map(TestSidecar::socket).fold(generator, Generator::socket);
                has_integers = form == "integer";
            }
            ["serve", ref flags @ ..] => match TestSidecar::start(flags) {
                Ok(started) => outcome = Ok(json(sidecar.insert(started).socket())),
                Err(error) => outcome = Ok(format!("! other false {}", error.to_string().replace('\n', " "))),
            },
            ["stop"] => sidecar = None,
            // A generator closes when it is dropped, and each setting gives a new one.
            ["close"] => generator = generator.buffered(true),
            ["hold"] => {
                let generator = generator.clone();
                thread::spawn(move || answer::<u64>(&generator, &["next"]));
            }
            ["fork", _, count] => {
                if unsafe { fork() } == 0 {
                    let ids = (0..number(count)).map(|_| answer::<u64>(&generator, &["next"]).unwrap());
                    println!("[{}]", ids.collect::<Vec<_>>().join(","));
                    drop(generator);
                    process::exit(0);
                }
                let mut status = 0;
                assert!(unsafe { wait(&mut status) } > 0 && status == 0);
                continue;
            }
            ["fake", _, seconds, ref line @ ..] => outcome = paused(&generator, number(seconds), line),
            _ if has_integers => outcome = answer::<u64>(&generator, &words),
            _ => outcome = answer::<String>(&generator, &words),
        }
        println!("{}", outcome.unwrap_or_else(failure));
    }
}

fn answer<T: Id + Debug + Send + 'static>(generator: &Generator, words: &[&str]) -> Result<String, Error> {
    // Each line has a new runtime, as each of an app's tests does.
    let runtime = || tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
    let runtime = env::args().any(|argument| argument == "async").then(runtime);
    macro_rules! call {
        ($async:ident, $blocking:ident $(, $argument:expr)?) => {
            match &runtime {
                Some(runtime) => runtime.block_on(generator.$async($($argument)?)),
                None => generator.$blocking($($argument)?),
            }?
        };
    }
    Ok(match (words, &runtime) {
        (["batch", count], _) => json::<Vec<T>>(call!(batch, blocking_batch, number(count) as u32)),
        (["hash", hex], _) => {
            let content = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
            json(call!(hash, blocking_hash, content.collect::<Vec<_>>()))
        }
        (["bound", time], _) => json::<T>(call!(bound, blocking_bound, UNIX_EPOCH + millis(time))),
        (["decode", id], _) => {
            let c = call!(decode, blocking_decode, id);
            let (day, counter, tail, uuid) = (maybe(c.day), maybe(c.counter), maybe(c.tail), maybe(c.uuid));
            let (time, machine_id, sequence) = (maybe(c.unix_ms), maybe(c.machine_id), maybe(c.sequence));
            format!("[{:?},{time},{day},{machine_id},{sequence},{counter},{tail},{uuid}]", c.id)
        }
        (["race", callers, count], Some(runtime)) => {
            let caller = |generator: Generator, count: u64| async move {
                let mut ids = Vec::<T>::new();
                for _ in 0..count {
                    ids.push(generator.next().await?);
                }
                Ok::<_, Error>(ids)
            };
            let spawn = |_| runtime.spawn(caller(generator.clone(), number(count)));
            let tasks: Vec<_> = (0..number(callers)).map(spawn).collect();
            json(tasks.into_iter().map(|task| runtime.block_on(task).unwrap()).collect::<Result<Vec<_>, _>>()?)
        }
        (["race", callers, count], None) => json(thread::scope(|scope| {
            let caller = || (0..number(count)).map(|_| generator.blocking_next()).collect::<Result<Vec<T>, _>>();
            let threads: Vec<_> = (0..number(callers)).map(|_| scope.spawn(caller)).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<Vec<_>, _>>()
        })?),
        (["cancel", after], Some(runtime)) => {
            match runtime.block_on(async { tokio::time::timeout(millis(after), generator.next::<T>()).await }) {
                Ok(id) => json(id?),
                Err(_) => "! cancelled false -".into(),
            }
        }
        _ => json::<T>(call!(next, blocking_next)),
    })
}

/// tokio's clock cannot go back, so it stands still for a time in the past.
fn paused(generator: &Generator, unix_seconds: u64, words: &[&str]) -> Result<String, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    runtime.block_on(async {
        tokio::time::advance(Duration::from_secs(unix_seconds).saturating_sub(UNIX_EPOCH.elapsed().unwrap())).await;
        let set = tokio::time::Instant::now();
        let outcome = match words {
            ["http", name] => Client::new(env::var("SIDEFLAKE_SOCKET").unwrap()).next::<u64>(name).await.map(json),
            ["batch", count] => generator.batch::<u64>(number(count) as u32).await.map(json),
            _ => generator.next::<u64>().await.map(json),
        };
        if set.elapsed().is_zero() { outcome } else { Ok("! other false the call moved the fake clock".into()) }
    })
}

fn failure(error: Error) -> String {
    let (kind, text) = match (error.code_and_detail(), &error) {
        (Some((code, detail)), _) => ("refused", format!("{code} {detail}")),
        (_, Error::Unreachable { .. }) => ("unreachable", error.to_string()),
        _ => ("unexpected", error.to_string()),
    };
    format!("! {kind} {} {text}", error.is_temporary())
}

fn json<T: Debug>(value: T) -> String {
    format!("{value:?}")
}

fn maybe(value: Option<impl Debug>) -> String {
    value.map_or("null".into(), json)
}

fn number(word: &str) -> u64 {
    word.parse().unwrap()
}

fn millis(word: &str) -> Duration {
    Duration::from_millis(number(word))
}
