use std::fs;

use super::{HOSTILE, assert_stays_text};
use crate::world::World;

fn page(world: &World) -> String {
    let file = world.outside().join("report.html");
    world.phasewall(&["report", "--output", file.to_str().unwrap()]).ok();
    fs::read_to_string(file).unwrap()
}

#[test]
fn tells_a_stopped_run_in_one_page_in_which_markup_stays_text() {
    let world = World::new();
    world.phasewall(&["report", "--output", "r.html"]).exits(1).says("no run");
    world.start(&super::GATED.replace("Is the plan good?", "<img src=x>").replace("BACK", "\"<b>\""), &[]);
    world.judge_line(HOSTILE);
    world.pass_the_gate();
    world.phasewall(&["stop"]).ok();

    let html = page(&world);
    assert_stays_text(&html);
    for foreign in ["<script", "<img", "<b>", "<link", "http:", "https:", "@import"] {
        assert!(!html.contains(foreign), "{foreign}");
    }
    let section = |title: &str| html.split_once(title).unwrap().1.split_once("</section>").unwrap().0;
    assert!(section("<h2>Denials").contains("alert(1)") && section("<h2>Denials").contains("cannot write"));
    assert!(section("<h2>Approvals").contains("READY") && section("<h2>Path taken").contains("plan → edit"));
    assert_eq!(section("<h2>Workflow").matches("arrow taken").count(), 1);
    assert_eq!(section("<h2>Timeline").matches("<li").count(), 6);
    assert!(html.contains("Intact"));

    world.database().execute_batch("DELETE FROM log WHERE verdict = 'deny'").unwrap();
    assert!(page(&world).contains("entry 2 was removed"));
}

#[test]
fn sums_tokens_by_phase() {
    let world = World::gated();
    let detail = r#"{"model": "small", "input_tokens": 700, "cached_tokens": 50, "output_tokens": 9}"#;
    let sql = "INSERT INTO log (time, kind, run, workflow, phase, detail, hash) VALUES ('', 'usage', 1, 'gated', 'plan', ?, '')";
    for _ in 0..2 {
        world.database().execute(sql, [detail]).unwrap();
    }
    assert!(page(&world).contains("<td>1400</td><td>100</td><td>18</td>"));
}
