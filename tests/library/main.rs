//! The library's formats and checks, with no server. A module for each subject.

mod advance;
mod chance;
mod changes;
mod codes;
mod encodings;
mod ff1;
mod format_1;
mod given;
mod input_files;
mod later_versions;
mod local_store;
mod plan;
mod pool_file;
mod pool_properties;
mod published;
mod resp;
