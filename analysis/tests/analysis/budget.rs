//! Seeded topologies full of wildcards, rings and ladders, on which every search must end within its budget.

use fastrand::Rng;
use lagomorph_analysis::*;
use rstest::rstest;

use crate::support::*;

/// Shares nothing with what [`tangled`] makes.
const UNRELATED_ERROR: &str = "direct lone.dlx; queue lone dlx=lone.dlx";

fn pattern(rng: &mut Rng) -> String {
    let words = ["a", "b", "c", "d", "e", "0", "1", "*", "*", "#", "#"];
    (0..rng.usize(1..6)).map(|_| words[rng.usize(..words.len())]).collect::<Vec<_>>().join(".")
}

/// Topic exchanges and queues that lead into each other at random, with a delay ladder among them.
fn tangled(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let (exchanges, queues, levels) = (rng.usize(2..5), rng.usize(3..12), rng.usize(1..9));
    let mut lines = Vec::new();
    let exchange = |rng: &mut Rng| match rng.u8(..5) {
        0 => format!("level{}", levels - 1),
        _ => format!("x{}", rng.usize(..exchanges)),
    };
    for number in 0..exchanges {
        let alternate = if rng.u8(..4) == 0 { format!("alternate-exchange={}", exchange(rng)) } else { String::new() };
        lines.push(format!("topic x{number} {alternate}"));
        lines.push(format!("bind x{number} {} {}", exchange(rng), pattern(rng)));
    }
    for number in 0..queues {
        let ttl = if rng.bool() { "ttl=5" } else { "" };
        lines.push(format!("queue q{number} {ttl} dlx={}", exchange(rng)));
        for _ in 0..rng.usize(1..4) {
            lines.push(format!("bind x{} q{number} {}", rng.usize(..exchanges), pattern(rng)));
        }
    }
    if rng.bool() {
        lines.push(format!("shovel s src-queue=q0 dest-exchange={}", exchange(rng)));
    }
    lines.push(ladder(levels, "x0"));
    lines.join("; ")
}

fn ladder(levels: usize, end: &str) -> String {
    let level = |level: usize| {
        let below = level.checked_sub(1).map_or(end.to_owned(), |below| format!("level{below}"));
        let skipped = "*.".repeat(levels - 1 - level);
        format!(
            "topic level{level}; queue wait{level} ttl=1000 dlx={below}; \
             bind level{level} wait{level} {skipped}1.#; bind level{level} {below} {skipped}0.#"
        )
    };
    (0..levels).map(level).collect::<Vec<_>>().join("; ")
}

/// Keys whose 31st word from the end is `a`, and keys of 31 words or more. To see that the second pattern covers the
/// first, a search has to go through `2³⁰` states.
fn hard_patterns() -> [String; 2] {
    [format!("#.a{}", ".*".repeat(30)), format!("{}#", "*.".repeat(31))]
}

fn too_hard(vhost: &str) -> String {
    let [narrow, wide] = hard_patterns();
    format!(
        "topic hard vhost={vhost}; topic hard.dlx vhost={vhost}; queue h vhost={vhost} dlx=hard.dlx
         queue h.dead vhost={vhost}; bind hard h {narrow} vhost={vhost}; bind hard.dlx h.dead {wide} vhost={vhost}"
    )
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PROPTEST_CASES").map_or(16, |cases| cases.parse::<u64>().unwrap() / 10)
}

fn audit_with(topology: &Topology, change: impl FnOnce(&mut AuditOptions)) -> Audit {
    let mut options = AuditOptions::default();
    options.locate = false;
    change(&mut options);
    topology.audit(&options)
}

fn has(audit: &Audit, rule: &str, name: &str) -> bool {
    let names = |finding: &Finding| finding.subjects.iter().any(|subject| subject.name == name);
    audit.findings.iter().any(|finding| finding.rule == rule && finding.severity == Severity::Error && names(finding))
}

fn is_incomplete(audit: &Audit) -> bool {
    alarms(audit).contains(&"search-incomplete")
}

/// Allocations measure the work apart from the steps that the searches count themselves.
#[test]
fn the_work_stays_within_the_budget() {
    const SEARCHING_PHASES: u64 = 9;
    let (mut whole, mut cut_short) = (0, 0);
    for sketch in seeds().map(tangled) {
        let topology = topology(&format!("{sketch}; {UNRELATED_ERROR}"));
        let idle = allocation_counter::measure(|| drop(audit_with(&topology, |options| options.effort = 0.0)));
        for effort in [0.0002, 0.004] {
            let mut audit = Audit::default();
            let used = allocation_counter::measure(|| audit = audit_with(&topology, |options| options.effort = effort));
            let Work { steps, budget, .. } = audit.work;
            assert!(steps <= SEARCHING_PHASES * budget, "{steps} steps of {budget} in {sketch}");
            assert!(used.count_total <= idle.count_total + steps, "{used:?} for {steps} steps in {sketch}");
            assert!(has(&audit, "dead-letter-unroutable", "lone"), "{sketch}");
            *(if is_incomplete(&audit) { &mut cut_short } else { &mut whole }) += 1;
        }
    }
    assert!(whole > 0 && cut_short > 0, "{whole} whole and {cut_short} cut short");
}

#[test]
fn a_search_that_stops_says_so_and_raises_no_false_alarm() {
    let mut compared = 0;
    for sketch in seeds().map(tangled) {
        let topology = topology(&sketch);
        let [brief, long] = [0.001, 0.02].map(|effort| audit_with(&topology, |options| options.effort = effort));
        for finding in brief.findings.iter().chain(&long.findings) {
            assert!(is_proven(&topology, finding), "{finding:?} in {sketch}");
        }
        if !is_incomplete(&long) {
            assert!(is_incomplete(&brief) || alarms(&brief) == alarms(&long), "{sketch}");
            compared += 1;
        }
    }
    assert!(compared > seeds().end / 3, "{compared}");
}

#[test]
fn keys_that_were_not_followed_into_an_exchange_are_not_lost_there() {
    let topology = topology(&tangled(118));
    for effort in [0.001, 0.02] {
        let audit = audit_with(&topology, |options| options.effort = effort);
        assert!(audit.findings.iter().all(|finding| is_proven(&topology, finding)));
    }
}

#[test]
fn what_traces_lose_or_circle_is_found() {
    let mut met = 0;
    for (seed, sketch) in seeds().map(|seed| (seed, tangled(seed))) {
        let topology = topology(&sketch);
        let audit = audit_with(&topology, |options| options.effort = 0.02);
        let rng = &mut Rng::with_seed(seed);
        for _ in 0..30 {
            let key = pattern(rng).replace(['*', '#'], "z");
            let trace = Tracer::new(&topology).trace(&Publish::new("x0", &key), 2_000).unwrap();
            let has_rule = |rules: &[&str]| {
                audit.findings.iter().any(|finding| rules.contains(&finding.rule)) || is_incomplete(&audit)
            };
            let is_cut = trace.drops.iter().any(|loss| loss.reason == LossReason::Cycle);
            assert!(!trace.loops || has_rule(&["message-loop"]), "{key} in {sketch}");
            assert!(!is_cut || has_rule(&["dead-letter-cycle", "message-loop"]), "{key} in {sketch}");
            met += usize::from((trace.loops || is_cut) && !is_incomplete(&audit));
        }
    }
    assert!(met > 5, "{met}");
}

#[test]
fn a_hard_part_is_an_error_that_names_it_and_hides_nothing_else() {
    let audit = audit_with(&topology(&format!("{}; {UNRELATED_ERROR}", too_hard("/"))), |_| {});
    assert_eq!(alarms(&audit), ["dead-letter-unroutable", "search-incomplete"]);
    assert!(audit.truncated && has(&audit, "dead-letter-unroutable", "lone"));
    let named: Vec<_> = audit.findings[1].subjects.iter().map(|subject| &subject.name).collect();
    assert_eq!(named, ["hard", "hard.dlx"]);
}

#[test]
fn a_question_about_one_vhost_does_not_pay_for_another() {
    let vhosts = r#"json {"vhosts": [{"name": "/"}, {"name": "b"}]}"#;
    let alone =
        audit_with(&topology(&format!("{vhosts}; {UNRELATED_ERROR}")), |options| options.vhost = Some("/".into()));
    let both = topology(&format!("{vhosts}; {UNRELATED_ERROR}; {}", too_hard("b")));
    let beside = audit_with(&both, |options| options.vhost = Some("/".into()));
    assert_eq!((alarms(&beside), beside.work.steps), (alarms(&alone), alone.work.steps));
    let explainer = Explainer::new(&both);
    assert!(!explainer.queue("/", "lone").unwrap().truncated && explainer.queue("b", "h").unwrap().truncated);
    assert!(both.diff_vhost(&both, "/").is_empty());
}

#[test]
fn what_is_not_checked_can_be_suppressed_and_spares_other_suppressions() {
    let toml = "[[suppress]]\nrule = 'search-incomplete'\nname = 'hard*'\nreason = 'r'\n\
                [[suppress]]\nrule = 'dead-letter-unroutable'\nname = 'h'\nreason = 'r'";
    let gate = Gate::from_source(&Source::text("lagomorph.toml", toml)).unwrap();
    let audit = audit_with(&topology(&too_hard("/")), |options| options.gate = gate);
    assert_eq!((alarms(&audit).len(), audit.suppressed), (0, 1));
    assert!(audit.skipped.iter().any(|skipped| skipped.rule == "unused-suppression"));
}

#[test]
fn a_contract_that_is_too_hard_is_an_error() {
    let [narrow, wide] = hard_patterns();
    let sketch = format!("topic x; queue q; bind x q {wide}");
    let toml = format!("[[contract]]\nexchange = 'x'\nkeys = '{narrow}'\nreaches = 'q'");
    let gate = Gate::from_source(&Source::text("lagomorph.toml", toml)).unwrap();
    let audit = audit_with(&topology(&sketch), |options| options.gate = gate);
    assert_eq!(alarms(&audit), ["search-incomplete"]);
}

#[test]
fn a_pattern_that_backtracks_too_far_is_an_error() {
    let name = "a".repeat(60);
    let audit = audit_with(&topology(&format!("queue {name}; policy p ^(a+)+(?!a)\\1b 0 max-length=1")), |_| {});
    assert!(has(&audit, "search-incomplete", &name), "{:?}", audit.findings);
}

#[test]
fn a_ladder_of_any_height_is_healthy_until_it_lacks_a_digit() {
    let endpoint = "topic deliver; queue sales; bind deliver sales #.sales";
    for levels in [1, 2, 3, 28] {
        let audit = audit(&topology(&format!("{}; {endpoint}", ladder(levels, "deliver"))));
        assert!(audit.findings.is_empty(), "{levels} levels: {:?}", audit.findings);
    }
    let broken = ladder(4, "deliver").replace("bind level1 level0 *.*.0.#", "");
    let audit = audit(&topology(&format!("{broken}; {endpoint}")));
    assert_eq!(alarms(&audit), ["dead-letter-unroutable"]);
    assert_eq!(audit.findings[0].subjects[0].name, "wait2");
}

#[test]
fn a_loss_behind_a_ladder_is_found() {
    let endpoint =
        "topic deliver; queue sales dlx=dead; bind deliver sales #.sales; direct dead; queue d; bind dead d sales";
    let audit = audit(&topology(&format!("{}; {endpoint}", ladder(28, "deliver"))));
    assert!(has(&audit, "dead-letter-unroutable", "sales"), "{:?}", audit.findings);
}

#[rstest]
fn explaining_a_line_of_wait_queues_takes_memory_in_proportion(#[values("#", "q.#")] pattern: &str) {
    let [short, long] = [200, 800].map(|length| {
        let stop = |n| format!("topic x{n}; queue q.{n} ttl=5 dlx=x{}; bind x{n} q.{n} {pattern}; ", n + 1);
        let topology = topology(&(0..length).map(stop).collect::<String>());
        let explain = || assert!(!Explainer::new(&topology).queue("/", "q.150").unwrap().truncated);
        allocation_counter::measure(explain).bytes_max
    });
    assert!(long < 5 * short, "{long} bytes against {short}");
}

#[test]
fn the_retries_of_other_vhosts_use_up_no_room_for_cycles() {
    let topology = topology(
        "vhost z; queue work dlx=\"\" key=wait; queue wait ttl=5 dlx=\"\" key=work; \
         fanout a vhost=z; fanout b vhost=z; bind a b vhost=z; bind b a vhost=z; \
         fanout out; fanout back; queue one dlx=out; queue two ttl=5 dlx=back; bind out two; bind back one",
    );
    let audit = audit_with(&topology, |options| {
        options.vhost = Some("z".into());
        options.max_cycles = 1;
    });
    assert!(!audit.truncated && audit.findings.iter().any(|finding| finding.rule == "structural-cycle"), "{audit:?}");
}
