//! What a release of the chart says that a pod gains. The chart's `_definition.tpl` writes it.

use super::yaml::{self, Node};

/// The key in the release's ConfigMap.
const KEY: &str = "sideflake-sidecar.yaml";
const FORMAT: &str = "1";

pub struct Definition(Node);

impl Definition {
    /// Picks one from the ConfigMaps in a stream, such as the output of `helm template` or of `kubectl get`.
    pub fn find(stream: &str, pool: &str, release: Option<&str>) -> Result<Self, String> {
        let (mut all, mut aliased_bytes) = (Vec::new(), 0);
        yaml::edit_documents(stream, &mut |document| {
            for object in document.get("items").items().iter().chain([&*document]) {
                let text = object.get("data").get(KEY).text();
                if !text.is_empty() {
                    all.push(Self(yaml::read(text, 1, &mut aliased_bytes)?));
                }
            }
            Ok(())
        })?;
        let releases: Vec<_> = all.iter().map(|each| format!("{} (pool {})", each.release(), each.pool())).collect();
        let releases = releases.join(", ");
        all.retain(|each| each.pool() == pool && release.is_none_or(|release| release == each.release()));
        match all.pop() {
            None if releases.is_empty() => Err("there is no release of sideflake's chart, 0.2.0 or later".into()),
            None => Err(format!("no release matches --pool and --release; the releases are {releases}")),
            Some(_) if !all.is_empty() => Err(format!("choose with --release; the releases are {releases}")),
            Some(found) if found.get("format").text() != FORMAT => {
                Err(format!("release {} is newer than this program; upgrade sideflake", found.release()))
            }
            Some(found) => Ok(found),
        }
    }

    pub fn release(&self) -> &str {
        self.get("release").text()
    }

    /// The release's own, which differs from the pool's when it has joined another.
    pub fn namespace(&self) -> &str {
        self.get("namespace").text()
    }

    pub(super) fn pool(&self) -> &str {
        self.get("pool").text()
    }

    pub(super) fn pool_namespace(&self) -> &str {
        self.get("poolNamespace").text()
    }

    pub(super) fn get(&self, key: &str) -> &Node {
        self.0.get(key)
    }

    /// The sidecar and the volumes for a pod in `namespace`.
    pub(super) fn sidecar(&self, namespace: &str) -> Result<(&Node, &[Node]), String> {
        let place = self.get(if namespace == self.pool_namespace() { "home" } else { "away" });
        let container = place.get("initContainers").items().first().ok_or("the release defines no sidecar")?;
        Ok((container, place.get("volumes").items()))
    }

    /// Only a release in the pool's namespace does.
    pub(super) fn knows_accounts(&self) -> bool {
        !self.get("accounts").is_null()
    }

    /// The generators that an account is kept to, which are none if it may use all. `None` if it may not use the pool.
    pub(super) fn generators_of(&self, namespace: &str, account: &str) -> Option<Vec<&str>> {
        let entry = |account: &str| {
            let mut listed = self.get("accounts").items().iter();
            listed
                .find(|each| each.get("namespace").text() == namespace && each.get("serviceAccount").text() == account)
        };
        Some(entry(account).or(entry("*"))?.get("generators").items().iter().map(Node::text).collect())
    }
}
