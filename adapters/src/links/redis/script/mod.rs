//! The Lua script through which every change to Redis is made, so that each is atomic.

/// Redis defines every function of a script anew in each call. So publishing, where one call may carry only one
/// message and its caller waits, leaves out the files that it does not need.
pub const FOR_PUBLISHING: &str = concat!(
    include_str!("layout.lua"),
    include_str!("lookups.lua"),
    include_str!("publishing.lua"),
    include_str!("main.lua"),
);

pub const WHOLE: &str = concat!(
    include_str!("layout.lua"),
    include_str!("lookups.lua"),
    include_str!("exchanges.lua"),
    include_str!("queues.lua"),
    include_str!("publishing.lua"),
    include_str!("consuming.lua"),
    include_str!("links.lua"),
    include_str!("main.lua"),
);
