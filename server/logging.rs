//! The log on standard error. `PTX_LSP_LOG` sets its level, as in `info` or
//! `warn,ptx_lsp::workspace=debug`.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, time};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub fn start() {
    let setting = std::env::var("PTX_LSP_LOG")
        .ok()
        .filter(|setting| !setting.is_empty());
    let own_errors = || Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::ERROR);
    let filter = setting
        .and_then(|setting| setting.parse().ok())
        .unwrap_or_else(own_errors);
    tracing_subscriber::registry()
        .with(
            fmt::layer()
                .with_writer(std::io::stderr)
                .with_timer(time::uptime()),
        )
        .with(filter)
        .init();
}
