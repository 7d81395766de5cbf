//! Any text is loaded or refused without a crash or a hang, and a workflow that loads can be run and drawn.

#![no_main]

use libfuzzer_sys::fuzz_target;
use phasewall_workflows::definition::{self, Context};
use phasewall_workflows::graph::Graph;
use phasewall_workflows::machine::{Bundle, Progress};

fuzz_target!(|text: &str| {
    for diagnostic in definition::validate(text, &mut |_| true).diagnostics {
        diagnostic.render("fuzzed", &phasewall_workflows::yaml::normalize(text));
    }
    let workflow = match definition::load("fuzzed", text) {
        Ok(workflow) => workflow,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    Graph::of(&workflow).to_text();
    let bundle = Bundle { root: "fuzzed".into(), workflows: [("fuzzed".into(), workflow)].into() };
    let Ok(mut progress) = Progress::start(&bundle) else { return };
    for step in 0..12 {
        let here = progress.position(&bundle, None).expect("a run is always somewhere");
        let Some((event, _)) = here.state.on.iter().cycle().nth(step).cloned() else { return };
        let branch = here.branch;
        // A refusal is an answer too.
        let _ = progress.fire(&bundle, branch.as_deref(), &event, &Context::new(), &|_| Some(true));
        let _ = progress.approve(&bundle);
    }
});
