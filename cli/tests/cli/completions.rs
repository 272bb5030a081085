use rstest::rstest;

use crate::support::Sandbox;

#[rstest]
fn each_shell_gets_a_script(#[values("bash", "zsh", "fish", "powershell", "elvish")] shell: &str) {
    let ran = Sandbox::new().run(&["completions", shell]);
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    assert!(ran.stdout.contains("write-baseline"), "{ran:?}");
}

#[cfg(unix)]
#[test]
fn bash_completes_a_flag() {
    let sandbox = Sandbox::new();
    sandbox.write("script", sandbox.run(&["completions", "bash"]).stdout);
    let tab = r#"source "$0"; COMP_WORDS=(lagomorph audit --fai) COMP_CWORD=2
        _lagomorph lagomorph --fai audit; echo "${COMPREPLY[@]}""#;
    let output = std::process::Command::new("bash").args(["-c", tab]).arg(sandbox.path("script")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--fail-on\n");
}
