//! The broker answers for a missing object, a missing vhost and a wrong path prefix alike. This tells them apart.

use crate::client::{Call, Client};
use crate::error::{ApiErrorKind, Error, Result};
use crate::flow::InFlow;
use crate::listing::Reach;
use crate::text;

impl<X> Client<X> {
    /// Fails if the URL is not the API's, since every queue then looks missing.
    pub(crate) fn confirm_api(&self) -> Call<X, ()> {
        self.overview().then(|overview| match overview {
            Err(error) if error.is_not_found() => Err(error),
            _ => Ok(()),
        })
    }
}

impl Client<InFlow> {
    /// Passes on the outcome of a listing, with the true cause if it was not found.
    pub(crate) async fn naming_a_missing_vhost<T>(&self, reach: Reach, listing: Result<T>) -> Result<T> {
        match listing {
            Err(Error::Api(mut error)) if error.kind == ApiErrorKind::NotFound => {
                self.confirm_api().await?;
                if reach == Reach::Vhost {
                    error.reason = format!("vhost `{}` does not exist", self.vhost_name());
                }
                Err(error.into())
            }
            outcome => outcome,
        }
    }

    /// The error for a queue that is not there, with the name or the vhost that was probably meant.
    pub(crate) async fn no_such_queue(&self, name: &str) -> Error {
        let queues = match self.queues().list_all_vhosts().disable_stats().columns(["type"]).await {
            Ok(queues) => queues,
            Err(error) => return error,
        };
        let vhost = self.vhost_name();
        let beside = queues.iter().filter(|queue| queue.vhost.as_deref() == Some(vhost));
        let namesakes = queues.iter().filter(|queue| queue.name == name);
        let other_vhosts = Vec::from_iter(namesakes.filter_map(|queue| queue.vhost.as_ref()));
        let hint = match text::nearest(name, beside.map(|queue| queue.name.as_str())) {
            _ if !other_vhosts.is_empty() => format!("; there is one in vhost {}", text::list(other_vhosts)),
            Some(meant) => format!("; did you mean `{meant}`?"),
            None => String::new(),
        };
        Error::InvalidInput(format!("there is no queue `{name}` in vhost `{vhost}`{hint}"))
    }
}
