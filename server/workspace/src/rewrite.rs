//! Changes a source file, and keeps every byte that the change does not touch.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use analysis::saved::folder_of;
use anyhow::{Context, Result, ensure};
use source::cuda::edits::Edit;

use crate::files;

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct Rewrite {
    path: PathBuf,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

impl Rewrite {
    /// The edits count in `text`, which the file must still hold. They are in order.
    pub fn new(path: &Path, text: &str, edits: &[Edit]) -> Result<Self> {
        let before = read(path)?;
        let is_same = profiles::read_text(&before[..], 0).is_ok_and(|own| own == text);
        ensure!(is_same, changed(path));
        let after = edited(&before, edits);
        Ok(Self {
            path: path.into(),
            before,
            after,
        })
    }

    /// All at once or not at all. A link is followed only within its own folder or the `roots`.
    pub fn write(&self, roots: &[PathBuf]) -> Result<()> {
        let path = &self.path;
        let mut project = roots.iter().map(PathBuf::as_path).chain([folder_of(path)]);
        ensure!(
            project.any(|folder| files::is_really_in(path, folder)),
            "{} is a link to a file outside the project, which is not edited",
            path.display()
        );
        let failed = || format!("cannot write {}", path.display());
        let real = dunce::canonicalize(path).with_context(failed)?;
        let draft = self.draft_beside(&real).with_context(failed)?;
        ensure!(read(&real)? == self.before, changed(path));
        draft.persist(&real).with_context(failed)?;
        Ok(())
    }

    fn draft_beside(&self, real: &Path) -> Result<tempfile::NamedTempFile> {
        let permissions = real.metadata()?.permissions();
        ensure!(!permissions.readonly(), "it is read-only");
        let mut draft = tempfile::NamedTempFile::new_in(folder_of(real))?;
        draft.write_all(&self.after)?;
        draft.as_file().set_permissions(permissions)?;
        draft.as_file().sync_all()?;
        Ok(draft)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    files::open(path)
        .and_then(|mut file| Ok(file.read_to_end(&mut bytes)?))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

fn changed(path: &Path) -> String {
    format!(
        "{} has changed meanwhile, and is left as it is",
        path.display()
    )
}

fn edited(bytes: &[u8], edits: &[Edit]) -> Vec<u8> {
    let encoding = Encoding::of(bytes);
    let mut after = Vec::new();
    let mut copied = 0;
    for edit in edits {
        after.extend(&bytes[copied..encoding.offset(bytes, edit.range.start)]);
        after.extend(encoding.encode(&edit.text));
        copied = encoding.offset(bytes, edit.range.end);
    }
    after.extend(&bytes[copied..]);
    after
}

#[derive(Clone, Copy)]
enum Encoding {
    /// Also any encoding of single bytes, whose other letters are read as U+FFFD.
    Utf8,
    Utf16 {
        is_big_endian: bool,
    },
}

impl Encoding {
    fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Self::Utf16 {
                is_big_endian: bytes[0] == 0xFE,
            },
            _ => Self::Utf8,
        }
    }

    /// In the file, of an offset in its text.
    fn offset(self, bytes: &[u8], in_text: usize) -> usize {
        if let Self::Utf16 { .. } = self {
            let text = profiles::read_text(bytes, 0).unwrap_or_default();
            return 2 + 2 * text[..in_text].encode_utf16().count();
        }
        let mut offset = if bytes.starts_with(UTF8_MARK) {
            UTF8_MARK.len()
        } else {
            0
        };
        let mut left = in_text;
        for chunk in bytes[offset..].utf8_chunks() {
            if left <= chunk.valid().len() {
                break;
            }
            left -= chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8();
            offset += chunk.valid().len() + chunk.invalid().len();
        }
        offset + left
    }

    fn encode(self, text: &str) -> Vec<u8> {
        let units = text.encode_utf16();
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16 {
                is_big_endian: true,
            } => units.flat_map(u16::to_be_bytes).collect(),
            Self::Utf16 { .. } => units.flat_map(u16::to_le_bytes).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewrite_of(path: &Path) -> Rewrite {
        let text = files::read_text(path).unwrap();
        let at = text.find("32").unwrap();
        let edit = Edit {
            range: at..at + 2,
            text: "33".into(),
        };
        Rewrite::new(path, &text, &[edit]).unwrap()
    }

    #[test]
    fn the_encoding_and_the_line_ends_stay() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("k.cu");
        let encodings: [fn(&str) -> Vec<u8>; 3] = [
            |text| [UTF8_MARK, text.as_bytes()].concat(),
            |text| text.chars().map(|letter| letter as u8).collect(),
            |text| {
                format!("\u{feff}{text}")
                    .encode_utf16()
                    .flat_map(u16::to_le_bytes)
                    .collect()
            },
        ];
        for encode in encodings {
            std::fs::write(&path, encode("// Größe\r\nint t[32]; // é")).unwrap();
            rewrite_of(&path).write(&[]).unwrap();
            assert_eq!(
                std::fs::read(&path).unwrap(),
                encode("// Größe\r\nint t[33]; // é")
            );
        }
    }

    #[test]
    fn a_file_that_has_changed_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("k.cu");
        std::fs::write(&path, "t[32]").unwrap();
        let rewrite = rewrite_of(&path);
        std::fs::write(&path, "u[32]").unwrap();
        assert!(
            rewrite
                .write(&[])
                .unwrap_err()
                .to_string()
                .contains("changed meanwhile")
        );
        assert!(Rewrite::new(&path, "t[32]", &[]).is_err());
        assert_eq!(std::fs::read(&path).unwrap(), b"u[32]");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn a_link_and_a_mode_stay_and_no_link_leads_out_of_the_project() {
        use std::os::unix::fs::PermissionsExt;

        let [project, elsewhere] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let real = elsewhere.path().join("real.cu");
        let link = project.path().join("k.cu");
        std::fs::write(&real, "t[32]").unwrap();
        std::fs::set_permissions(&real, PermissionsExt::from_mode(0o750)).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let refusal = rewrite_of(&link)
            .write(&[project.path().into()])
            .unwrap_err();
        assert!(refusal.to_string().contains("outside the project"));

        rewrite_of(&link).write(&[elsewhere.path().into()]).unwrap();
        assert!(link.is_symlink());
        assert_eq!(std::fs::read(&real).unwrap(), b"t[33]");
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    }
}
