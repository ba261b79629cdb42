//! The library's formats and checks, with no server. A module for each subject.

mod advance;
mod chance;
mod changes;
mod codes;
mod denied;
mod encodings;
mod ff1;
mod format_1;
mod forms;
mod given;
mod input_files;
mod later_versions;
mod local_store;
mod plan;
mod pool_file;
mod pool_properties;
mod portions;
mod published;
mod resp;
mod shares;
mod succession;
