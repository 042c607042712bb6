//! What every front end shows, as plain data, and all wording. Start at [`facade`].
//!
//! It must not know the protocol or the command line.

pub mod accuracy;
pub mod advice;
pub mod bugs;
pub mod compare;
pub mod compiled;
mod configuration_labels;
mod diagnostic;
pub mod diagnostics;
mod estimate_hover;
pub mod estimate_words;
pub mod estimates;
pub mod facade;
pub mod findings;
pub mod hints;
pub mod hottest;
pub mod hover;
pub mod instruction_diff;
pub mod instructions;
pub mod items;
mod kernel_facts;
pub mod kernel_hover;
mod kernel_item;
pub mod language;
pub mod launch_choice;
pub mod launch_comment;
pub mod launches;
pub mod layout;
pub mod lenses;
pub mod line_hover;
mod line_item;
pub mod line_map;
pub mod listing_view;
pub mod listings;
mod local_build;
pub mod modes;
pub mod overview;
mod prediction_hover;
pub mod predictions;
pub mod program;
pub mod projection;
pub mod provenance;
pub mod ptx_lines;
mod register_budget;
pub mod registers;
pub mod roofline;
pub mod settings;
pub mod source;
pub mod status;
pub mod system;
pub mod types;
mod view;
pub mod words;

pub use settings::Settings;
pub use view::View;
