//! Puts a 401 or a 403 into words. The API server answers 403 for a missing right, for a full quota and for whatever
//! an admission plugin rejects, and only its message tells them apart.

use http::StatusCode;

use crate::record::{Address, Call};
use crate::store::manifest::Location;

/// A call that the API server has turned down.
pub(super) struct Denied<'a> {
    pub call: &'a Call,
    pub location: &'a Location,
    pub namespace: &'a str,
}

impl Denied<'_> {
    pub fn explain(&self, status: StatusCode, message: &str) -> String {
        let reason = message.split_once(" is forbidden:").map_or(message, |(_, reason)| reason).trim();
        let (reason, missing_role) =
            reason.split_once("RBAC: ").map_or((reason, None), |(own, role)| (own, Some(role)));
        let (user, verb) = user_and_verb(reason).unzip();
        let verb = verb.unwrap_or(self.verb());
        let Self { location, namespace, .. } = self;
        let action = format!("{verb} {} {:?} in namespace {namespace}", location.resource(), location.name);
        if status == StatusCode::UNAUTHORIZED {
            format!(
                "cannot {action}: the API server does not accept these credentials (401); a user must log in again, and \
                 a pod whose token is no longer valid must be replaced"
            )
        } else if let Some(quota) = reason.strip_prefix("exceeded quota: ") {
            format!("cannot {action}: that would exceed the ResourceQuota {quota}; raise the quota")
        } else if user.is_some() || reason.is_empty() {
            // Where a PUT would create its object, the API server checks for `create` too, and refuses without a reason.
            let way_out = missing_role.unwrap_or(self.way_out(verb));
            format!("{} has no permission to {action}; {way_out}", user.unwrap_or("this account"))
        } else {
            format!("the API server refused to {action}: {reason}")
        }
    }

    fn verb(&self) -> &'static str {
        match self.call {
            Call::Read(_) | Call::Claim(..) | Call::Amend(..) => "get",
            Call::Swap { expected: None, .. } => "create",
            Call::Swap { .. } => "update",
        }
    }

    /// Everyone reads the pool record first. So an account that is denied anything else is bound to a Role already.
    fn way_out(&self, verb: &str) -> &'static str {
        match (self.call.address(), verb) {
            (Address::Pool, "get") => "bind it to the pool's Role, as the chart does for its `clients`",
            (Address::Key, "get") => {
                "add that right to its Role, or run commands in the chart's admin pod (admin.enabled)"
            }
            (Address::Pool | Address::Key, _) | (Address::Counter(..) | Address::Mark(_), "create") => {
                "a sidecar's Role leaves that out; run commands in the chart's admin pod (admin.enabled), or grant it"
            }
            _ => {
                "add that right to its Role. The chart's Roles name only the machine IDs and generators in its values, \
                 and follow an account's `generators` under `clients`"
            }
        }
    }
}

/// From `User "name" cannot get resource ...`.
fn user_and_verb(reason: &str) -> Option<(&str, &str)> {
    let (user, rest) = reason.strip_prefix("User ")?.split_once(" cannot ")?;
    Some((user, rest.split_once(" resource ")?.0))
}
