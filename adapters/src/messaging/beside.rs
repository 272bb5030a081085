//! Waiting for one thing without holding up a server's handlers, which run only while they are polled.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

/// Does some work while the running futures go on. The output of each that ends meanwhile goes to `ended`.
pub(super) async fn beside<Running: Future, T>(
    running: &mut FuturesUnordered<Running>,
    mut ended: impl FnMut(Running::Output),
    work: impl Future<Output = T>,
) -> T {
    let keep_running = async {
        while let Some(output) = running.next().await {
            ended(output);
        }
        std::future::pending().await
    };
    smol::future::or(keep_running, work).await
}
