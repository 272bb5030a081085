use lagomorph::api::{GrowStrategy, NewQueue};
use lagomorph_tests::live::TestVhost;

use super::{assert_bad_request, node};

#[test]
#[ignore = "needs a broker"]
fn only_a_quorum_queue_has_members() {
    let vhost = TestVhost::new("status");
    vhost.queues().declare(NewQueue::classic("c")).call().unwrap();
    vhost.queues().declare(NewQueue::stream("s")).call().unwrap();
    for queue in ["c", "s"] {
        assert_bad_request(vhost.quorum_queues().status(queue).call());
        assert_bad_request(vhost.quorum_queues().add_member(queue, node()).call());
    }
    assert!(vhost.quorum_queues().status("absent").call().unwrap_err().is_not_found());
}

#[test]
#[ignore = "needs a broker"]
fn a_single_node_keeps_its_one_member() {
    let (vhost, node) = (TestVhost::new("members"), node());
    vhost.queues().declare(NewQueue::quorum("q")).call().unwrap();
    let quorum = vhost.quorum_queues();
    quorum.add_member("q", &node).call().unwrap();
    quorum.grow(&node, vhost.name(), ".*", GrowStrategy::Even).call().unwrap();
    assert_bad_request(quorum.delete_member("q", &node).call());
    quorum.shrink(&node).call().unwrap();
    quorum.rebalance().call().unwrap();

    let [member] = quorum.status("q").call().unwrap().try_into().unwrap();
    assert_eq!((member.node, member.raft_state.as_deref()), (node, Some("leader")));
    assert!(member.term > Some(0) && member.commit_index.is_some());
    assert_eq!(member.snapshot_index, None, "the broker's -1 or \"undefined\"");
}
