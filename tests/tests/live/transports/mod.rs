//! One suite of conformance, which every transport passes. In memory it needs no server.

mod consuming;
mod operations;
mod patterns;
mod serving;
mod site;

#[allow(dead_code, reason = "the test calls the example's function, and not its `main`")]
#[path = "../../../../adapters/examples/relay.rs"]
mod relay;

/// Makes a module for each transport, with each of these cases as a test.
macro_rules! on_every_transport {
    ($($file:ident: [$($case:ident),* $(,)?]),* $(,)?) => {
        mod memory {
            $($(#[test]
            fn $case() {
                super::site::Site::memory().run(super::$file::$case);
            })*)*
        }

        mod rabbitmq {
            $($(#[test]
            #[ignore = "needs a broker"]
            fn $case() {
                super::site::Site::rabbitmq().run(super::$file::$case);
            })*)*
        }

        mod redis {
            $($(#[test]
            #[ignore = "needs Redis"]
            fn $case() {
                super::site::Site::redis().run(super::$file::$case);
            })*)*
        }
    };
}

on_every_transport! {
    operations: [
        each_type_of_exchange_routes_by_its_own_rule,
        two_bindings_give_one_copy_and_unbinding_stops_it,
        a_message_keeps_its_bytes_properties_and_address,
        a_message_that_cannot_be_sent_fails_alone_in_its_batch,
        a_fetched_message_stays_until_it_is_acknowledged,
        purging_and_deleting_count_what_goes,
        a_declaration_that_differs_is_a_conflict,
        an_exclusive_queue_is_its_connection_s_and_goes_with_it,
    ],
    consuming: [
        a_stream_holds_no_more_than_its_prefetch,
        a_message_that_is_dropped_comes_again,
        a_stream_that_is_dropped_gives_back_what_it_has_not_yielded,
        a_stream_ends_when_its_connection_is_closed,
        what_a_stream_held_comes_again_after_an_outage,
        a_connection_and_a_subscriber_say_when_they_are_ready_again,
    ],
    patterns: [
        every_subscriber_gets_every_message_in_order,
        a_subscriber_gets_only_what_its_patterns_match,
        each_request_gets_its_own_reply_or_error,
        the_relay_example_passes_jobs_on,
    ],
    serving: [
        a_spawned_server_parks_what_it_cannot_parse_and_goes_on,
        a_verdict_counts_inside_another_error_whose_causes_are_kept,
        a_command_that_fails_is_tried_again,
        a_shutdown_stops_one_server_after_its_running_handler,
        a_shutdown_is_heard_while_every_handler_of_requests_is_busy,
        a_server_that_is_dropped_loses_no_command,
        a_shutdown_is_heard_in_the_middle_of_a_backlog,
    ],
}
