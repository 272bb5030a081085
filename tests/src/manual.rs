//! The commands in the manual, and what it says that they print.

/// Each `$ ` line of the `console` blocks, with the lines under it.
pub fn console_steps(page: &str) -> Vec<(String, String)> {
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut steps = Vec::<(String, String)>::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push((command.into(), String::new())),
            None => steps.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }
    steps
}

/// Whether `shown` is `expected`, in which a line of `…` stands for any lines.
pub fn matches(expected: &str, shown: &str) -> bool {
    let Some((head, rest)) = expected.split_once("…\n") else { return expected == shown };
    shown
        .strip_prefix(head)
        .is_some_and(|tail| (0..=tail.len()).filter_map(|at| tail.get(at..)).any(|tail| matches(rest, tail)))
}
