//! The Lua script through which every change to Redis is made, so that each is atomic.

pub const SOURCE: &str = concat!(
    include_str!("layout.lua"),
    include_str!("exchanges.lua"),
    include_str!("queues.lua"),
    include_str!("publishing.lua"),
    include_str!("consuming.lua"),
    include_str!("links.lua"),
    include_str!("main.lua"),
);
