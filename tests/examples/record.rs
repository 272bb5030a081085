//! Writes the recordings of one fresh broker into a folder. `tests/record.sh` runs it.

use std::path::PathBuf;

use lagomorph::api::{Permission, Vhost};
use lagomorph::blocking::Transport;
use lagomorph::replay::Recorder;
use lagomorph::{Client, Config, Credentials, Result};
use lagomorph_tests::live;
use lagomorph_tests::scenarios::{self, SECRET};

fn main() -> Result<()> {
    let admin = live::client().vhost("shop");
    admin.vhosts().put(&Vhost::new("shop")).call()?;
    admin.users().put("watcher", SECRET, ["monitoring"]).call()?;
    admin.permissions().put(&Permission::new("watcher")).call()?;
    let watcher = Config::new(&live::url(), Credentials::password("watcher", SECRET))?;

    record("provision", live::config(), |client| {
        scenarios::provision(client)?;
        scenarios::refusals(client);
        Ok(())
    })?;
    record("capture-administrator", live::config(), |client| client.capture().call().map(drop))?;
    record("capture-monitoring", watcher, |client| client.capture().call().map(drop))
}

fn record(name: &str, config: Config, calls: impl FnOnce(&Client<Recorder<Transport>>) -> Result<()>) -> Result<()> {
    let recorder = Recorder::new(Transport::new(&config)?);
    let client = Client::new(config, recorder, 0).vhost("shop");
    calls(&client)?;
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("the folder to write to"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(format!("{name}.json")), client.transport().recording().to_json()).unwrap();
    Ok(())
}
