use clap_complete::Shell;
use std::process::ExitCode;

use crate::failure::Failure;
use crate::output;

const EXAMPLES: &str = "Examples:
  lagomorph completions bash > ~/.local/share/bash-completion/completions/lagomorph
  lagomorph completions zsh > ~/.zfunc/_lagomorph
  lagomorph completions fish > ~/.config/fish/completions/lagomorph.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell that will load the script
    shell: Shell,
}

pub fn run(args: &Args, mut cli: clap::Command) -> Result<ExitCode, Failure> {
    // clap_complete panics if a write fails, as it does into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "lagomorph", &mut script);
    output::print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
