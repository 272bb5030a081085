//! Celery's tasks, with either side as the worker.

use super::*;

#[test]
#[ignore = "needs Redis"]
fn a_celery_worker_runs_our_task() {
    let redis = Redis::start();
    let worker = Running::start(python(include_str!("tasks.py"), &redis).arg("work").env("C_FORCE_ROOT", "1"));
    worker.expect("ready");
    let task = Message::json(&json!([[2, 3], {}, {}])).unwrap().with_header("task", "add").with_header("id", "first");
    let result: Value = redis.connect().rpc("celery").request(&task).call().unwrap().parse().unwrap();
    assert_eq!((&result["status"], &result["result"]), (&json!("SUCCESS"), &json!(5)));
}

#[test]
#[ignore = "needs Redis"]
fn we_run_a_task_of_celerys() {
    let redis = Redis::start();
    let connection = redis.connect();
    let add = |task: Delivery| async move {
        assert_eq!(task.header("task"), Some(json!("add")));
        let (numbers, _keywords, _workflow): (Vec<u32>, Value, Value) = task.parse()?;
        let sum: u32 = numbers.iter().sum();
        Message::json(&json!({"task_id": task.header("id"), "status": "SUCCESS", "result": sum, "children": []}))
    };
    let rpc = connection.rpc_on(Queue::new("celery"));
    let server = std::thread::spawn(move || rpc.serve(add).call());
    let output = python(include_str!("tasks.py"), &redis).arg("call").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "42", "{}", String::from_utf8_lossy(&output.stderr));
    connection.close().call().unwrap();
    server.join().unwrap().unwrap();
}
