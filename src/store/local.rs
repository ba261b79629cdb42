//! The local store: a JSON file for each record, in one folder for each pool.
//!
//! A lock file orders the calls of all processes. A write is synced, renamed into place and the folder synced before
//! it counts, so a power cut leaves the old record or the new one. A read writes nothing, and works on a backup too.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::stamp::{self, STAMP};
use crate::clock;
use crate::pool::Name;
use crate::record::{Address, Call, Fields, Outcome, Record, Reply, StoreError, Version};

pub struct Local {
    folder: PathBuf,
    /// Calls of this process queue here, so that only other processes are polled for.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Serialize, Deserialize)]
struct Document {
    uid: String,
    revision: u64,
    /// The birth time of the file that sideflake wrote. Whatever copies an older state into its place makes a new
    /// file, or fills one that was born later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    born: Option<String>,
    fields: Fields,
    /// That of the file that it was read from.
    #[serde(skip)]
    file_born: Option<String>,
}

impl Document {
    /// The incarnation and the revision. A copied file keeps its `uid`, so the records that must know a copy take their
    /// incarnation from the folder.
    fn version(&self, folder_incarnation: Option<&str>) -> (String, String) {
        let revision = format!("{}.{}.{}", self.uid, self.revision, self.file_born.as_deref().unwrap_or_default());
        (folder_incarnation.unwrap_or(&self.uid).to_owned(), revision)
    }

    fn read(&self, address: &Address, folder_incarnation: Option<&str>) -> Result<(Record, Version), String> {
        let record = Record::from_fields(address, &self.fields)?;
        let mut unknown_fields = record.unknown_among(&self.fields);
        let is_foreign = unknown_fields.remove(STAMP).is_some() && self.born.is_some() && self.born != self.file_born;
        let (incarnation, revision) = self.version(folder_incarnation);
        Ok((record, Version { incarnation: incarnation.into(), revision: revision.into(), is_foreign, unknown_fields }))
    }
}

impl Local {
    pub fn new(root: &Path, pool: &Name) -> Self {
        Self { folder: root.join(pool.as_str()), turn: tokio::sync::Mutex::new(()) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) async fn call(&self, call: &Call) -> Outcome {
        let path = self.folder.join(match call.address() {
            Address::Pool => "pool.json".into(),
            Address::Key => "key.json".into(),
            Address::Pulse => "pulse.json".into(),
            Address::Lease(machine) => format!("lease-{machine}.json"),
            Address::Counter(generator, _) => format!("counter-{generator}.json"),
            Address::Mark(generator) => format!("mark-{generator}.json"),
        });
        let unusable = |problem: &str| StoreError::Unusable(format!("cannot use {}: {problem}", path.display()));
        let document = self.exchange(path.clone(), call).await.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists if error.raw_os_error().is_none() => StoreError::Conflict,
            ErrorKind::InvalidData => unusable(&format!("it is damaged. {}", way_out(call.address()))),
            ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem
            | ErrorKind::NotADirectory
            | ErrorKind::AlreadyExists => {
                unusable(&format!("{error}; --store must be a folder that this user can write"))
            }
            _ => StoreError::Unavailable(format!("cannot use {}: {error}; check the disk", path.display())),
        })?;
        let parse =
            |(document, incarnation): (Document, Option<String>)| document.read(call.address(), incarnation.as_deref());
        let found = document.map(parse).transpose().map_err(|problem: String| unusable(&problem))?;
        Ok(Reply::new(found, clock::wall()))
    }

    /// Gives the folder's incarnation too, for a record that takes it.
    async fn exchange(&self, path: PathBuf, call: &Call) -> io::Result<Option<(Document, Option<String>)>> {
        let _turn = self.turn.lock().await;
        let swap = match call {
            Call::Read(_) if !self.folder.try_exists()? => return Ok(None),
            Call::Read(_) | Call::Claim(..) | Call::Amend(..) => None,
            Call::Swap { address, expected, record } => {
                let fields = stamp::stamped(address, record.to_fields_over(expected.as_ref()));
                let expected =
                    expected.as_ref().map(|version| (version.incarnation.to_string(), version.revision.to_string()));
                Some((expected, fields))
            }
        };
        let is_swap = swap.is_some();
        let lock = self.lock(is_swap).await?;
        let folder = self.folder.clone();
        let knows_copies = matches!(call.address(), Address::Pool | Address::Counter(..));
        let locked = move || {
            let _lock = lock;
            let folder = File::open(folder)?;
            let incarnation = knows_copies.then(|| incarnation_of(&folder)).transpose()?;
            let mut document = load(&path)?;
            if let Some((expected, fields)) = swap {
                if document.as_ref().map(|stored| stored.version(incarnation.as_deref())) != expected {
                    return Err(ErrorKind::AlreadyExists.into());
                }
                let fresh = || (format!("{:032x}", rand::random::<u128>()), 1);
                let (uid, revision) = document.map_or_else(fresh, |stored| (stored.uid, stored.revision + 1));
                document = Some(save(&path, uid, revision, fields)?);
            }
            // After a read too: the writer may have died before its own sync. Read-only media have nothing to sync.
            let cannot_sync = [ErrorKind::ReadOnlyFilesystem, ErrorKind::InvalidInput];
            match folder.sync_all() {
                Err(error) if is_swap || !cannot_sync.contains(&error.kind()) => Err(error),
                _ => Ok(document.map(|document| (document, incarnation))),
            }
        };
        tokio::task::spawn_blocking(locked).await?
    }

    /// Polls, so that a stopped process that holds the lock costs a time-out and no thread.
    async fn lock(&self, is_swap: bool) -> io::Result<Option<File>> {
        let path = self.folder.join("lock");
        let file = if is_swap {
            create_durably(&self.folder)?;
            private_file(&path)?
        } else if path.try_exists()? {
            File::open(path)?
        } else {
            return Ok(None);
        };
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(1)).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

/// A rename keeps both parts, and a copy keeps neither. Some file systems have no birth time.
fn incarnation_of(folder: &File) -> io::Result<String> {
    Ok(format!("{}-{}", folder.metadata()?.ino(), birth_of(folder)?.as_deref().unwrap_or("0")))
}

/// In nanoseconds, as text, because tools that reformat JSON round such numbers.
fn birth_of(file: &File) -> io::Result<Option<String>> {
    let birth = file.metadata()?.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Ok(birth.map(|birth| birth.as_nanos().to_string()))
}

/// An older copy of a Lease or a counter would repeat IDs, so those are deleted, which the pool knows how to survive.
fn way_out(address: &Address) -> String {
    match address {
        Address::Lease(_) => "Do not restore an older copy. Delete it and run `sideflake apply`: its machine ID comes \
                              back after a quarantine"
            .into(),
        Address::Pulse => "Delete it".into(),
        Address::Mark(_) => "Delete it and run `sideflake apply`".into(),
        Address::Counter(name, _) => format!(
            "Do not restore an older copy. Stop the sidecars, delete it, and run `sideflake advance {name} --past-ids \
             FILE` with the IDs that were issued"
        ),
        Address::Key => "Delete it, and run `sideflake recover` with an export of any age".into(),
        Address::Pool => {
            "Delete it, keep the other files, and run `sideflake recover --config FILE` with the pool file".into()
        }
    }
}

fn load(path: &Path) -> io::Result<Option<Document>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let document = serde_json::from_str(&io::read_to_string(&file)?).map_err(|_| ErrorKind::InvalidData)?;
    Ok(Some(Document { file_born: birth_of(&file)?, ..document }))
}

fn save(path: &Path, uid: String, revision: u64, fields: Fields) -> io::Result<Document> {
    let (blank, draft) = (path.with_file_name("blank"), path.with_file_name("draft"));
    let mut file = private_file(&blank)?;
    // A birth time is of use only if a rename keeps it.
    let before = birth_of(&file)?;
    fs::rename(blank, &draft)?;
    let file_born = birth_of(&File::open(&draft)?)?;
    let document =
        Document { uid, revision, born: before.filter(|it| Some(it) == file_born.as_ref()), fields, file_born };
    file.write_all(&serde_json::to_vec_pretty(&document)?)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    Ok(document)
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Each new folder's entry is synced too, or a power cut could take the whole pool.
fn create_durably(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> =
        folder.ancestors().take_while(|path| !path.as_os_str().is_empty() && !path.exists()).collect();
    if !missing.is_empty() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    missing.iter().try_for_each(|created| File::open(created.join(".."))?.sync_all())
}
