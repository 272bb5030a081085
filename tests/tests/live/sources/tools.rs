//! The manual's checks for a pull request, and what the broker makes of Terraform's traps.

use lagomorph::api::{Binding, NewMessage, NewQueue};
use lagomorph_tests::live::{self, TestVhost};

use super::Folder;

#[test]
#[ignore = "needs helm"]
fn a_rendered_chart_is_read_with_the_definitions_in_its_secret() {
    let folder = Folder::new();
    let healthy = folder.run("helm template shop ./chart | lagomorph audit - --fail-on warning --notes", 0);
    assert!(healthy.contains("3 queues and 1 exchange") && !healthy.contains("hunter2"), "{healthy}");
    let broken =
        "helm template shop ./chart --set queues.orders.deadLetters=order.dlx | lagomorph audit - --format github";
    assert!(folder.run(broken, 1).contains("Did you mean `orders.dlx`?"));
    assert!(folder.run("lagomorph audit chart", 2).contains("helm template"));
    folder.run("lagomorph audit chart/values.yaml --fail-on warning", 0);
}

#[test]
#[ignore = "needs kustomize"]
fn a_kustomization_is_read_as_it_is_built() {
    let folder = Folder::new();
    folder
        .run("kustomize build kustomize/base > base.yaml && kustomize build kustomize/production > production.yaml", 0);
    assert!(folder.run("lagomorph diff kustomize/base base.yaml", 0).contains("no effect"));
    assert!(folder.run("lagomorph audit production.yaml", 1).contains("--exchange amq.topic --routing-key order.x"));
    assert!(folder.run("lagomorph audit kustomize", 2).contains("kustomize build"));
}

#[test]
#[ignore = "needs OpenTofu"]
fn a_plan_a_state_and_a_replacement_are_read_as_their_fixtures_are() {
    let folder = Folder::new();
    let python = live::variable("LAGOMORPH_TEST_PROVIDER_PYTHON");
    let provider = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/sources/provider.py");
    folder.write("terraform-provider-rabbitmq", format!("#!/bin/sh\nexec '{python}' '{provider}'"));
    let overrides = format!("\"cyrilgdn/rabbitmq\" = {:?}", folder.0.path());
    folder.write(".tofurc", format!("provider_installation {{\n dev_overrides {{\n {overrides}\n }}\n}}"));
    let steps = [
        "chmod +x terraform-provider-rabbitmq && cd terraform && tofu get",
        "tofu plan -out=tfplan && tofu show -json tfplan > plan.json",
        "tofu apply tfplan && tofu show -json > state.json",
        "tofu plan -var ttl=5000 -out=tfplan && tofu show -json tfplan > replace.json",
    ];
    folder.run(&steps.join(" && "), 0);
    for (line, code) in [("audit plan.json --notes", 1), ("audit state.json --notes", 1), ("diff replace.json", 0)] {
        let [fresh, recorded] =
            ["terraform", "shown"].map(|place| folder.run(&format!("cd {place} && lagomorph {line}"), code));
        assert_eq!(fresh, recorded);
    }
    for file in ["tfplan", "terraform.tfstate", "main.tf"] {
        assert!(folder.run(&format!("lagomorph audit terraform/{file}"), 2).contains("terraform show -json"));
    }
}

#[test]
#[ignore = "needs a broker"]
fn the_broker_refuses_a_number_as_text_and_a_replaced_queue_has_no_bindings() {
    let vhost = TestVhost::new("terraform");
    let queues = vhost.queues();
    assert!(queues.declare(NewQueue::classic("q").argument("x-max-length", "5000")).call().is_err());

    let is_routed = || vhost.exchanges().publish("amq.fanout", &NewMessage::new("k", "body")).call().unwrap();
    queues.declare(NewQueue::classic("q")).call().unwrap();
    vhost.bindings().declare(&Binding::to_queue("amq.fanout", "q")).call().unwrap();
    assert!(is_routed());
    queues.delete("q").call().unwrap();
    queues.declare(NewQueue::classic("q")).call().unwrap();
    assert!(!is_routed());
}
