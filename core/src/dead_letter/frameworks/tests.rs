//! The forms of each framework's record, and which record counts when a message has two.

use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::dead_letter::{DeliveryLimit, Groups, History};
use crate::model::Fields;

/// Reads a message in the queue `work_error`, with no survey.
fn read<T>(headers: &Value, body: &str, reader: impl Fn(View<'_>, Place<'_>) -> T) -> T {
    let message = View {
        routing_key: "key",
        properties: &Fields::from_iter([("type", json!("EasyNetQ.SystemMessages.Error, EasyNetQ"))]),
        headers: &serde_json::from_value(headers.clone()).unwrap(),
        history: &History::from_header(&headers["x-death"]),
        body: body.as_bytes(),
    };
    reader(message, Place { queue: "work_error", survey: &DeliveryLimit::Unknown })
}

#[rstest]
#[case(json!({"MT-Reason": "fault", "MT-Fault-InputAddress": "rabbitmq://mq/a%2Fb/bills?bind=true"}), Some("bills"))]
#[case(json!({"MT-Reason": "fault", "MT-Fault-InputAddress": "rabbitmq://mq/x?queue=a%3Ab"}), Some("a:b"))]
#[case(json!({"MT-Reason": "fault"}), Some("work"))]
#[case(json!({"MT-Reason": "dead-letter"}), None)]
#[case(json!({"NServiceBus.FailedQ": "bills@HOST"}), Some("bills"))]
#[case(json!({"x-original-exchange": "", "x-original-routingKey": "bills", "x-exception-message": null}), Some("bills"))]
#[case(json!({"x-original-exchange": "", "x-original-routingKey": "bills"}), None)]
#[case(json!({"rbs2-source-queue": 7}), None)]
fn finds_the_queue(#[case] headers: Value, #[case] queue: Option<&str>) {
    assert_eq!(read(&headers, "", Cause::of).and_then(|cause| cause.queue).as_deref(), queue);
}

#[rstest]
#[case("5 unhandled exceptions: 26.12.2026 07:41:09 +01:00: Shop.NoStock: none left\r\n   at Shop.Handle()")]
#[case("System.AggregateException: 5 unhandled exceptions (none left)\n ---> Shop.NoStock: none left\n   at Shop")]
#[case("Shop.NoStock: none left")]
fn finds_the_exception_in_what_rebus_writes(#[case] details: &str) {
    let headers = json!({"rbs2-source-queue": "bills", "rbs2-error-details": details});
    assert_eq!(read(&headers, "", Cause::of).unwrap().error.unwrap(), "Shop.NoStock: none left");
}

#[rstest]
#[case("12/26/2026 7:41:09\u{202f}PM +00:00", "", Some("2026-12-26T19:41:09"))]
#[case("26.12.2026 07:41:09 +01:00", "", Some("2026-12-26T06:41:09"))]
#[case("2026-03-04 07:41:09 +00:00", "", Some("2026-03-04T07:41:09"))]
#[case("03/04/2026 07:41:09 +00:00", "2026-03-04T07:41:08.1234567+00:00", Some("2026-03-04T07:41:09"))]
#[case("03/04/2026 07:41:09 +00:00", "2026-04-03T07:41:08.1234567+00:00", Some("2026-04-03T07:41:09"))]
#[case("03/04/2026 07:41:09 +00:00", "", None)]
#[case("2026. 3. 4. 오후 7:41:09 +09:00", "", None)]
fn reads_the_local_time_that_rebus_writes(#[case] written: &str, #[case] sent: &str, #[case] utc: Option<&str>) {
    let details = format!("1 unhandled exceptions: {written}: Shop.NoStock");
    let headers = json!({"rbs2-source-queue": "bills", "rbs2-error-details": details, "rbs2-senttime": sent});
    assert_eq!(read(&headers, "", Cause::of).unwrap().time, utc.and_then(reading::seconds_at));
}

#[rstest]
#[case::a_wait_before_a_retry("expired", 50, "bills")]
#[case::the_error_queue_overflowed("maxlen", 70, "bills")]
#[case::an_earlier_rejection("rejected", 50, "bills")]
#[case::a_later_rejection("rejected", 70, "other")]
fn only_a_later_rejection_counts_before_a_failure(#[case] reason: &str, #[case] time: u64, #[case] origin: &str) {
    let headers = json!({
        "NServiceBus.FailedQ": "bills",
        "NServiceBus.TimeOfFailure": "1970-01-01 00:01:00:000462 Z",
        "x-death": [{"queue": "other", "reason": reason, "time": time}],
    });
    assert_eq!(read(&headers, "", Cause::of).unwrap().queue.unwrap(), origin);
}

fn unwrap(envelope: &Value) -> Wrapped {
    read(&json!({}), &envelope.to_string(), |message, _| Framework::EasyNetQ.unwrap(message)).unwrap()
}

#[rstest]
#[case("{}", "{}", None)]
#[case("e30=", "{}", None)]
#[case("ping", "ping", None)]
#[case("AAECAwQFBgcICQoL", "AAECAwQFBgcICQoL", Some(Obstacle::MayBeBase64))]
#[case("\u{1f}\u{fffd}", "\u{1f}\u{fffd}", Some(Obstacle::RuinedBody))]
fn a_wrapped_body_may_be_in_doubt(#[case] text: &str, #[case] body: &str, #[case] doubt: Option<Obstacle>) {
    let wrapped = unwrap(&json!({"Message": text}));
    assert_eq!((wrapped.body, wrapped.doubt), (body.into(), doubt));
}

#[rstest]
#[case(json!({"$type": "System.Collections.Generic.List`1[[System.Object]]", "$values": [
    {"$type": "System.Byte[], System.Private.CoreLib", "$value": "ZXU="},
    {"$type": "RabbitMQ.Client.AmqpTimestamp, RabbitMQ.Client", "UnixTime": 9},
    3,
]}))]
#[case(json!({"Type": 15, "Value": [{"Type": 14, "Value": "ZXU="}, {"Type": 12, "Value": 9}, {"Type": 6, "Value": 3}]}))]
fn wrapped_headers_get_their_types_back(#[case] list: Value) {
    let wrapped = unwrap(&json!({"message": "", "basicProperties": {"headers": {"all": list}}}));
    let items = vec![WrappedValue::Bytes("eu".into()), WrappedValue::Timestamp(9), WrappedValue::Plain(json!(3))];
    assert_eq!(wrapped.headers, [("all".into(), WrappedValue::List(items))]);
}

#[test]
fn any_text_in_a_record_gives_a_cause_and_a_group() {
    let parts = [
        "2026-12-26",
        "12/26/2026",
        "T",
        " ",
        "07:41:09",
        ":",
        ".",
        "+01:00",
        "Z",
        "é",
        "'",
        "@",
        "%",
        "?",
        "99999999999",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut groups = Groups::default();
    for _ in 0..2000 {
        let text: String = (0..random.usize(..8)).map(|_| parts[random.usize(..parts.len())]).collect();
        let records = [
            json!({"MT-Fault-InputAddress": text, "MT-Fault-Timestamp": text, "MT-Fault-Message": text}),
            json!({"NServiceBus.FailedQ": text, "NServiceBus.TimeOfFailure": text}),
            json!({"rbs2-source-queue": text, "rbs2-error-details": format!("1 unhandled exceptions: {text}: {text}")}),
        ];
        for headers in records {
            groups.add(Some(&read(&headers, "", Cause::of).unwrap()));
        }
    }
    assert_eq!(groups.ungrouped() + groups.into_tallies().iter().map(|tally| tally.count).sum::<u64>(), 6000);
}
