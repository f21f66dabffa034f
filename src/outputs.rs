//! Files that a command is asked to write.

use std::path::Path;

/// Checks paths before the work starts, so that a typo neither overwrites a log nor fails late.
pub fn check(output: &Path, inputs: &[Option<&Path>]) -> anyhow::Result<()> {
    let is_same = |input: &&Path| {
        input
            .canonicalize()
            .is_ok_and(|input| output.canonicalize().is_ok_and(|output| output == input))
    };
    anyhow::ensure!(
        !inputs.iter().flatten().any(is_same),
        "{} is an input of this command; choose another output file",
        output.display()
    );
    let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty());
    anyhow::ensure!(
        folder.is_none_or(Path::is_dir) && !output.is_dir(),
        "cannot write {}: it is a folder, or its folder is missing",
        output.display()
    );
    Ok(())
}
