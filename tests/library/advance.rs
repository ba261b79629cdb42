//! How often `advance` takes foreign codes for a generator's own, and its own for foreign ones.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sideflake::admin::{Admin, AdminError, AdvanceOptions, ApplyOptions, Line, Target};
use sideflake::pool::PoolFile;
use sideflake::store::{Local, PoolStore, Stores};
use sideflake::time::Now;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::given::{NOW, code_of, coder, file_with, key, kind};

const SHAPES: [&str; 5] = [
    "kind: code, alphabet: digits, length: 4, scramble: multiply, multiplier: 6971",
    "kind: code, alphabet: digits, length: 6",
    "kind: code, length: 5",
    "kind: code, length: 7",
    "kind: code, length: 12",
];

struct Given {
    stores: Stores,
    runtime: Runtime,
    _folder: TempDir,
}

impl Given {
    fn pool(file: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let pool = PoolStore::Local(Local::new(folder.path(), &"default".parse().unwrap()));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let given = Self { stores: Stores { pool, redis: None, key_file: None }, runtime, _folder: folder };
        let file = PoolFile::parse(file).unwrap();
        given.runtime.block_on(given.admin().apply(&file, &key(), ApplyOptions::default())).unwrap();
        given
    }

    fn admin(&self) -> Admin<'_, Stores> {
        Admin { store: &self.stores, clock: &|| Now { wall: NOW, ..Now::default() } }
    }

    /// The new value of the counter, unless the list is refused.
    fn advance(&self, name: &str, ids: impl IntoIterator<Item = String>) -> Option<u64> {
        let mut lines = ids.into_iter().zip(1..).map(|(text, number)| Ok(Line { number, text }));
        let (name, options) = (name.parse().unwrap(), AdvanceOptions { dry_run: true, force: false });
        match self.runtime.block_on(self.admin().advance(&name, Target::PastIds(&mut lines), options)) {
            Ok(advanced) => Some(advanced.after.next[&None]),
            Err(AdminError::Unsafe(_)) => None,
            Err(error) => panic!("{error}"),
        }
    }
}

#[test]
fn foreign_codes_are_refused_in_spaces_of_every_size() {
    let (mut rng, mut passed) = (StdRng::seed_from_u64(1), Vec::new());
    for settings in SHAPES {
        let (given, kind) = (Given::pool(&file_with(settings)), kind(settings));
        let (shape, space) = (kind.shape_and_deny().unwrap().0, kind.blocks().unwrap().space);
        for (count, trials) in [(2, 30), (3, 30), (10, 30), (100, 10), (12_000, 1)] {
            for _ in 0..trials {
                let next = given.advance("id", (0..count).map(|_| shape.random(&mut rng)));
                // The pace has spent a hundredth already.
                passed.extend(next.filter(|next| *next > space / 50).map(|next| (settings, count, next)));
            }
        }
    }
    // Of 505 lists. A short one may fall close together by chance, a few times in ten thousand.
    assert!(passed.len() <= 1 && passed.iter().all(|(_, count, _)| *count <= 3), "{passed:?}");
}

#[test]
fn own_codes_pass_with_gaps_and_one_foreign_code_among_them_does_not() {
    let mut rng = StdRng::seed_from_u64(2);
    for settings in SHAPES {
        let (given, kind) = (Given::pool(&file_with(settings)), kind(settings));
        let (coder, space) = (coder(&kind, "id"), kind.blocks().unwrap().space);
        for start in [0, space / 100, space / 3, space / 10 * 8] {
            let mut value = start;
            let values = (0..100).map(|_| {
                value += [1, 1, 1, 2, 10][rng.random_range(0..5)];
                value
            });
            let codes: Vec<_> = values.map(|value| code_of(&coder, value)).collect();
            assert_eq!(given.advance("id", codes.clone()), Some(value + 1), "{settings} from {start}");
            let foreign = code_of(&coder, value + space / 40);
            assert_eq!(given.advance("id", codes.into_iter().chain([foreign])), None, "{settings} from {start}");
        }
        let highest = space / 100 + (space / 30).min(1_000_000);
        assert_eq!(given.advance("id", [code_of(&coder, highest)]), Some(highest + 1), "{settings}");
    }
}

#[test]
fn a_header_is_refused_whatever_value_it_decodes_to() {
    // Each name scrambles in its own way, as another key would.
    let names: Vec<_> = (0..99).map(|number| format!("code-{number}")).collect();
    let entries: Vec<_> = names.iter().map(|name| format!("{name}: {{kind: code}}")).collect();
    let given = Given::pool(&format!("machine_ids: 0\ngenerators: {{{}}}", entries.join(", ")));
    for name in &names {
        let coder = coder(&kind("kind: code"), name);
        let own = (0..5).map(|value| code_of(&coder, 35_000_000_000 + value));
        assert_eq!(given.advance(name, ["voucher".into()].into_iter().chain(own)), None, "{name}");
        assert_eq!(given.advance(name, ["voucher".into()]), None, "{name}");
    }
}
