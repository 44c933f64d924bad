//! Reading which tests a gate ran, from its JUnit files or its output.

use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::formats::source::{Limit, Source};
use crate::formats::test_report::TestReport;
use crate::workspace::copy::expand;

const JUNIT: Limit = Limit { mebibytes: 64, of: "a JUnit file" };

/// A gate's JUnit files as they were before it ran. One that it does not write again says nothing.
pub struct Junit {
    folder: PathBuf,
    glob: String,
    stale: Vec<(PathBuf, i64, i64)>,
}

impl Junit {
    pub fn before_gate(folder: &Path, glob: &str) -> Self {
        let junit = Self { folder: folder.to_owned(), glob: glob.to_owned(), stale: Vec::new() };
        Self { stale: junit.files(), ..junit }
    }

    /// The report, or why there is none.
    pub fn read(&self) -> Result<TestReport, String> {
        let read = |(name, ..): &(PathBuf, i64, i64)| {
            let source = Source::read(&self.folder.join(name), JUNIT);
            let text = source
                .map_err(|problems| problems.0.iter().map(|problem| &*problem.cause).collect::<String>());
            text.and_then(|source| TestReport::from_junit(&source.text))
                .map_err(|cause| format!("{}: {cause}", name.display()))
        };
        let files = self.files();
        let mut reports = files.iter().filter(|file| !self.stale.contains(file)).map(read);
        let first = reports.next().ok_or_else(|| format!("it wrote no {}", self.glob))??;
        reports.try_fold(first, |mut all, report| {
            all.add(report?);
            Ok(all)
        })
    }

    /// Each with the time of its last change.
    fn files(&self) -> Vec<(PathBuf, i64, i64)> {
        let stamped = |name: PathBuf| {
            let found = self.folder.join(&name).metadata().ok().filter(|found| found.is_file())?;
            Some((name, found.ctime(), found.ctime_nsec()))
        };
        expand(&self.folder, &[&self.glob]).into_iter().filter_map(stamped).collect()
    }
}

pub fn of_output(log: &Path) -> Option<TestReport> {
    TestReport::from_output(BufReader::new(File::open(log).ok()?))
}
