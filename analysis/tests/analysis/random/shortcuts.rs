//! Each way of doing less work gives the answer that doing all of it gives.

use lagomorph_analysis::{AuditOptions, Explainer, Finding, Source, Topology};
use serde_json::{Value, json};

use super::Tally;
use super::generate::{QUEUES, Sketch, loader, sketches};

/// One topology with each sketch in a vhost of its own, and with no shovels to join those.
fn side_by_side(sketches: &[(&str, &Sketch)]) -> Topology {
    let mut all = json!({"vhosts": [], "exchanges": [], "queues": [], "bindings": [], "policies": []});
    for (vhost, sketch) in sketches {
        let own = sketch.definitions();
        for (section, entries) in all.as_object_mut().unwrap() {
            for mut entry in own[section].as_array().cloned().unwrap_or_default() {
                entry[if section == "vhosts" { "name" } else { "vhost" }] = Value::from(*vhost);
                entries.as_array_mut().unwrap().push(entry);
            }
        }
    }
    loader().load([Source::text("sketches.json", all.to_string())]).unwrap()
}

/// Asks both kinds of explainer about each queue of the sketch, which is in this vhost.
fn compare_explainers(topology: &Topology, vhost: &str, sketch: &Sketch, tally: &mut Tally) {
    for queue in QUEUES {
        let explainers = [Explainer::for_one_question(topology), Explainer::new(topology)];
        let [quick, whole] = explainers.map(|explainer| json!(explainer.queue(vhost, queue).unwrap()));
        tally.check(quick == whole, || format!("{queue} in {sketch}:\n{quick}\n{whole}"));
    }
}

#[test]
fn an_explainer_for_one_question_answers_as_any_other() {
    let mut tally = Tally::default();
    for sketch in sketches(300) {
        let topology = sketch.topology();
        compare_explainers(&topology, "/", &sketch, &mut tally);
    }
    tally.finish(1000);
}

#[test]
fn an_explainer_for_one_question_needs_no_other_vhost() {
    let mut tally = Tally::default();
    for (other, sketch) in sketches(100).skip(1).zip(sketches(100)) {
        let topology = side_by_side(&[("a", &other), ("b", &sketch), ("c", &other)]);
        compare_explainers(&topology, "b", &sketch, &mut tally);
    }
    tally.finish(300);
}

/// Spaces at its end make a file large enough to be read in two halves, and move nothing in it.
#[test]
fn a_large_file_reads_as_a_small_one_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let answers = |text: &str| {
        let source = [Source::text("sketch.json", text)];
        let audit = loader().load(source.clone()).map(|topology| json!(topology.audit(&AuditOptions::default())));
        json!([audit.map_err(|error| error.to_string()), Source::template(&source).map_err(|error| error.to_string())])
    };
    let mut tally = Tally::default();
    for sketch in sketches(150).map(Sketch::with_slips) {
        let mut definitions = sketch.definitions();
        let queues = definitions["queues"].as_array_mut().unwrap();
        random.shuffle(queues);
        if random.u8(..5) == 0 {
            queues.iter_mut().for_each(|queue| drop(queue.as_object_mut().unwrap().remove("vhost")));
        }
        let mut sections =
            Vec::from_iter(definitions.as_object().unwrap().iter().map(|(key, value)| format!("{key:?}: {value:#}")));
        if random.u8(..5) == 0 {
            sections.push(sections[random.usize(..sections.len())].clone());
        }
        random.shuffle(&mut sections);
        let mut text = format!("{{{}}}", sections.join(",\n"));
        // One stray letter makes a misspelt key, another name or a syntax error.
        for _ in 0..random.u8(..3) {
            text.insert(text.floor_char_boundary(random.usize(..text.len())), 'x');
        }
        let [small, large] = [answers(&text), answers(&(text.clone() + &" ".repeat(300_000)))];
        tally.check(small == large, || format!("{text}:\n{small}\n{large}"));
    }
    tally.finish(100);
}

/// The later vhosts are followed apart from the earlier ones, and their flow is then appended.
#[test]
fn a_vhost_has_the_same_findings_beside_others() {
    let options = AuditOptions::default();
    let findings_in_b = |topology: Topology| {
        let is_in_b = |finding: &Finding| finding.subjects.iter().all(|subject| subject.home() == Some("b"));
        let own = topology.audit(&options).findings.into_iter().filter(is_in_b);
        Vec::from_iter(own.map(|finding| json!([finding.message, finding.fingerprint, finding.witness])))
    };
    let mut tally = Tally::default();
    for (other, sketch) in sketches(200).skip(1).zip(sketches(200).map(Sketch::with_slips)) {
        let other = other.with_slips();
        let alone = findings_in_b(side_by_side(&[("b", &sketch)]));
        let beside = findings_in_b(side_by_side(&[("a", &other), ("a2", &other), ("b", &sketch)]));
        tally.check(alone == beside, || format!("{sketch}:\n{alone:?}\n{beside:?}"));
    }
    tally.finish(150);
}

#[test]
fn a_vhost_that_stays_the_same_makes_no_difference_to_a_diff() {
    let mut tally = Tally::default();
    for (other, before) in sketches(200).skip(1).zip(sketches(200)) {
        let (other, after) = (other.with_slips(), before.changed());
        let alone = side_by_side(&[("b", &before)]).diff(&side_by_side(&[("b", &after)]));
        let [old, new] = [&before, &after].map(|own| side_by_side(&[("a", &other), ("b", own)]));
        let [alone, beside] = [json!(alone), json!(old.diff(&new))];
        tally.check(alone == beside, || format!("{before} to {after}:\n{alone}\n{beside}"));
    }
    tally.finish(150);
}

#[test]
fn a_diff_does_not_blame_a_change_for_the_same_fault_in_another_vhost() {
    let with_ttl_in_b = |ttl: i64| {
        let queue = |vhost, ttl| json!({"vhost": vhost, "name": "q", "arguments": {"x-message-ttl": ttl}});
        let all = json!({"vhosts": [{"name": "a"}, {"name": "b"}], "queues": [queue("a", -1), queue("b", ttl)]});
        Topology::parse(&all.to_string()).unwrap()
    };
    let added = with_ttl_in_b(1).diff(&with_ttl_in_b(-1)).added_findings;
    let refused = added.iter().find(|finding| finding.rule == "import-fails").unwrap();
    assert_eq!(Vec::from_iter(refused.subjects.iter().map(|subject| subject.home())), [Some("b")]);
}
