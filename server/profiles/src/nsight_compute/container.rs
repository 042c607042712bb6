//! The framing of a report: length-prefixed messages in blocks, read one at a time.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Take};

use anyhow::{Error, Result, anyhow, bail, ensure};
use prost::Message;
use prost::bytes::Bytes;

use super::wire;

/// What the blocks hold, in file order.
pub enum Record {
    /// Starts a block. The records up to the next one belong to it.
    Block(wire::BlockHeader),
    Source(wire::Source),
    Launch(wire::Launch),
}

pub const DAMAGED: &str = "it is damaged";
const CUT_SHORT: &str = "it is cut short; wait for ncu to finish, or copy the report again";

const VERSION: u32 = 7;
/// After decompression.
const MAX_REPORT_BYTES: u64 = 16 << 30;
/// One launch's results, or one binary.
const MAX_MESSAGE_BYTES: u64 = 512 << 20;

/// Reads what follows the magic number.
pub fn read(source: impl Read, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
    let mut input = BufReader::with_capacity(64 << 10, source).take(MAX_REPORT_BYTES + 1);
    let result = read_blocks(&mut input, &mut visit);
    ensure!(
        input.limit() > 0,
        "it is larger than the limit of 16 GiB; profile fewer launches with --launch-count"
    );
    result
}

/// The error for input that ends early, else the error itself.
pub fn io_error(error: io::Error) -> Error {
    if error.kind() == ErrorKind::UnexpectedEof {
        anyhow!(CUT_SHORT)
    } else {
        error.into()
    }
}

pub fn decode<M: Message + Default>(bytes: Bytes) -> Result<M> {
    M::decode(bytes).map_err(|error| anyhow!("{DAMAGED}: {error}"))
}

fn read_blocks(
    input: &mut impl BufRead,
    visit: &mut impl FnMut(Record) -> Result<()>,
) -> Result<()> {
    let mut input = input.take(u64::MAX);
    let version = message::<wire::FileHeader>(&mut input)?.version;
    ensure!(
        version == VERSION,
        "it is in version {version} of Nsight Compute's format, and this ptx-lsp reads only version {VERSION}"
    );
    while !input.fill_buf().map_err(io_error)?.is_empty() {
        let header: wire::BlockHeader = message(&mut input)?;
        let sources = header.sources;
        let launches = header.launches;
        let bytes = header.payload_bytes;
        ensure!(
            bytes <= MAX_REPORT_BYTES,
            "{DAMAGED}: a block claims {bytes} bytes"
        );
        visit(Record::Block(header))?;

        let mut payload = input.by_ref().take(bytes);
        for _ in 0..sources {
            visit(Record::Source(message(&mut payload)?))?;
        }
        for _ in 0..launches {
            visit(Record::Launch(message(&mut payload)?))?;
        }
        io::copy(&mut payload, &mut io::sink()).map_err(io_error)?;
        ensure!(payload.limit() == 0, CUT_SHORT);
    }
    Ok(())
}

fn message<M: Message + Default>(input: &mut Take<impl Read>) -> Result<M> {
    let mut length = [0; 4];
    ensure!(
        input.limit() >= length.len() as u64,
        "{DAMAGED}: a block holds fewer records than it claims"
    );
    input.read_exact(&mut length).map_err(io_error)?;
    let length = u64::from(u32::from_le_bytes(length));
    match length {
        // A run of zeros, as a failed copy leaves, would otherwise read as empty blocks.
        0 => bail!("{DAMAGED}: a record is empty"),
        _ if length > input.limit() => bail!("{DAMAGED}: a record is longer than its block"),
        _ if length > MAX_MESSAGE_BYTES => {
            bail!("{DAMAGED}, or one record is larger than the limit of 512 MiB")
        }
        _ => {}
    }
    // The buffer grows with the bytes that arrive, not with the length that the file claims.
    let mut bytes = Vec::new();
    input
        .take(length)
        .read_to_end(&mut bytes)
        .map_err(io_error)?;
    ensure!(bytes.len() as u64 == length, CUT_SHORT);
    decode(bytes.into())
}
