//! Adds the sidecar to one pod or pod template, by the same rules as the chart's admission policy.

use std::collections::HashSet;
use std::num::NonZeroU16;

use super::definition::Definition;
use super::windows::{self, WindowsClasses};
use super::yaml::Node;

const GENERATORS: &str = "sideflake/generators";
const PORT: &str = "sideflake/port";
const PORT_TO_SCRAPE: &str = "prometheus.io/port";

pub struct Pod<'a> {
    pub node: &'a mut Node,
    pub namespace: &'a str,
    pub definition: &'a Definition,
}

impl Pod<'_> {
    /// Why it gets no sidecar from this release.
    pub fn exemption(&self, classes: &WindowsClasses) -> Option<String> {
        let pool = self.node.get("metadata").get("labels").get("sideflake/pool").text();
        if self.annotation("sideflake/inject").eq_ignore_ascii_case("false") {
            Some("it is annotated sideflake/inject: \"false\"".into())
        } else if !pool.is_empty() && pool != self.definition.pool() {
            Some(format!("its label names pool {pool}"))
        } else {
            let field = windows::sent_by(self.spec(), classes)?;
            Some(format!("its {field} sends it to Windows, where the sidecar does not run"))
        }
    }

    pub fn account(&self) -> &str {
        let names = ["serviceAccountName", "serviceAccount"].map(|key| self.spec().get(key).text());
        names.into_iter().find(|name| !name.is_empty()).unwrap_or("default")
    }

    /// Those that it names.
    pub fn generators(&self) -> impl Iterator<Item = &str> {
        self.annotation(GENERATORS).split(',').map(str::trim).filter(|name| !name.is_empty())
    }

    /// Unless it names some itself.
    pub fn name_generators(&mut self, names: &[&str]) -> Result<(), String> {
        if self.generators().next().is_some() { Ok(()) } else { self.annotate(GENERATORS, &names.join(",")) }
    }

    /// What the sidecar may bring that the user did not expect.
    pub fn warnings(&self) -> Vec<String> {
        let (spec, mut warnings) = (self.spec(), Vec::new());
        // Kubernetes gives a pod its account's pull Secrets only if it lists none itself.
        if spec.get("imagePullSecrets").items().is_empty()
            && !self.definition.get("imagePullSecrets").items().is_empty()
        {
            warnings.push("it now lists pull Secrets, so its account's no longer apply; list any that it needs".into());
        }
        if spec.get("hostNetwork").is_true() && self.annotation(PORT).is_empty() {
            warnings.push(format!(
                "its sidecar takes a port of the node. So that two such workloads can share a node, give each a port \
                 of its own with the pod annotation {PORT}, such as \"9464\""
            ));
        }
        if windows::is_tolerated(spec) {
            warnings.push(
                "it tolerates Windows nodes, where the sidecar does not run; set `os.name` to say which it is for"
                    .into(),
            );
        }
        warnings
    }

    /// Adds the sidecar, or replaces the one that it has.
    pub fn add_sidecar(&mut self) -> Result<(), String> {
        let (container, volumes) = self.definition.sidecar(self.namespace)?;
        let name = name_of(container);
        let containers = self.spec().get("containers").items();
        if containers.is_empty() {
            return Err("it has no containers".into());
        }
        if containers.iter().any(|each| name_of(each) == name) {
            return Err(format!("rename its container `{name}`, since the sidecar has that name"));
        }
        let earlier = self.spec().get("initContainers").items().iter().find(|each| name_of(each) == name).cloned();
        if let Some(earlier) = &earlier {
            self.check_same_pool(earlier)?;
        }
        let sidecar = self.fitted(container)?;
        self.check_port_is_free(&sidecar)?;
        self.add_metadata(port_of(&sidecar), earlier.as_ref().map(port_of))?;

        let spec = self.node.get_mut("spec")?;
        let init_containers = spec.list_mut("initContainers")?;
        match init_containers.iter_mut().find(|each| name_of(each) == name) {
            Some(earlier) => *earlier = sidecar,
            // First, so that the other init containers can ask for IDs.
            None => init_containers.insert(0, sidecar),
        }
        for list in ["initContainers", "containers"] {
            for other in spec.list_mut(list)?.iter_mut().filter(|each| name_of(each) != name) {
                add_missing(other, "volumeMounts", "mountPath", self.definition.get("volumeMounts").items())?;
            }
        }
        add_missing(spec, "imagePullSecrets", "name", self.definition.get("imagePullSecrets").items())?;
        set_volumes(spec, volumes, earlier.as_ref())
    }

    fn spec(&self) -> &Node {
        self.node.get("spec")
    }

    fn annotation(&self, key: &str) -> &str {
        self.node.get("metadata").get("annotations").get(key).text()
    }

    fn annotate(&mut self, key: &str, value: &str) -> Result<(), String> {
        *self.node.get_mut("metadata")?.get_mut("annotations")?.get_mut(key)? = Node::string(value);
        Ok(())
    }

    fn check_port_is_free(&self, sidecar: &Node) -> Result<(), String> {
        let port = port_of(sidecar);
        let is_same =
            |it: &Node| it.get("containerPort").text() == port && matches!(it.get("protocol").text(), "" | "TCP");
        let mut containers = self.spec().get("containers").items().iter();
        if containers.any(|container| container.get("ports").items().iter().any(is_same)) {
            return Err(format!("it uses port {port} itself; give the sidecar another with the pod annotation {PORT}"));
        }
        Ok(())
    }

    fn check_same_pool(&self, sidecar: &Node) -> Result<(), String> {
        let variable = |name: &str| {
            let given = sidecar.get("env").items().iter().rfind(|each| name_of(each) == name);
            given.map(|each| each.get("value").text())
        };
        let pool = variable("SIDEFLAKE_POOL").unwrap_or("default");
        let namespace = variable("SIDEFLAKE_NAMESPACE").unwrap_or(self.namespace);
        if (pool, namespace) == (self.definition.pool(), self.definition.pool_namespace()) {
            return Ok(());
        }
        Err(format!(
            "its sidecar serves pool {pool} in namespace {namespace}, and pool {} in namespace {} can issue the same \
             IDs again. Check --namespace and --pool. To change pools all the same, remove the sidecar first",
            self.definition.pool(),
            self.definition.pool_namespace()
        ))
    }

    fn fitted(&self, container: &Node) -> Result<Node, String> {
        let mut sidecar = container.clone();
        let user = self.definition.get("userInPlaceOfRoot");
        let is_root = self.spec().get("securityContext").get("runAsUser").text().parse() == Ok(0);
        if is_root && !user.is_null() {
            *sidecar.get_mut("securityContext")?.get_mut("runAsUser")? = user.clone();
        }
        // Its own could exceed those of the whole pod.
        if ["requests", "limits"].iter().any(|key| !self.spec().get("resources").get(key).entries().is_empty()) {
            sidecar.remove("resources");
        }
        if !self.annotation(PORT).is_empty() {
            self.move_port(&mut sidecar)?;
        }
        Ok(sidecar)
    }

    fn move_port(&self, sidecar: &mut Node) -> Result<(), String> {
        let port: NonZeroU16 = (self.annotation(PORT).parse())
            .map_err(|_| format!("its annotation {PORT} must be the number of a port, such as \"9464\""))?;
        let Some(address) = sidecar.list_mut("env")?.iter_mut().rfind(|each| name_of(each) == "SIDEFLAKE_METRICS_ADDR")
        else {
            return Err(format!(
                "its annotation {PORT} needs a later chart; upgrade release {}",
                self.definition.release()
            ));
        };
        *address.get_mut("value")? = Node::string(&format!(":{port}"));
        for declared in sidecar.list_mut("ports")? {
            *declared.get_mut("containerPort")? = Node::plain(&port.to_string());
        }
        Ok(())
    }

    fn add_metadata(&mut self, port: &str, earlier_port: Option<&str>) -> Result<(), String> {
        let scraped = self.annotation(PORT_TO_SCRAPE).to_owned();
        let metadata = self.node.get_mut("metadata")?;
        for part in ["labels", "annotations"] {
            let entries = self.definition.get(part).entries();
            // The annotations name one port to scrape, and the app's own come first.
            if entries.iter().all(|(key, _)| metadata.get(part).get(key.text()).text().is_empty()) {
                for (key, value) in entries {
                    *metadata.get_mut(part)?.get_mut(key.text())? = value.clone();
                }
            }
        }
        let was_added = scraped.is_empty() && !self.annotation(PORT_TO_SCRAPE).is_empty();
        if was_added || !scraped.is_empty() && earlier_port == Some(&scraped) {
            self.annotate(PORT_TO_SCRAPE, port)?;
        }
        Ok(())
    }
}

/// Appends to a list those of `items` whose field `identity` is new to it.
fn add_missing(parent: &mut Node, list: &str, identity: &str, items: &[Node]) -> Result<(), String> {
    for item in items {
        if !parent.get(list).items().iter().any(|each| each.get(identity).text() == item.get(identity).text()) {
            parent.list_mut(list)?.push(item.clone());
        }
    }
    Ok(())
}

/// Also removes the chart's volumes that only an earlier sidecar mounted.
fn set_volumes(spec: &mut Node, wanted: &[Node], earlier: Option<&Node>) -> Result<(), String> {
    let containers = [spec.get("initContainers").items(), spec.get("containers").items()].concat();
    let (in_use, of_earlier) = (mounted_by(&containers), mounted_by(earlier));
    let volumes = spec.list_mut("volumes")?;
    volumes.retain(|volume| {
        let name = name_of(volume);
        !(name.starts_with("sideflake-") && of_earlier.contains(name)) || in_use.contains(name)
    });
    // Any empty folder will do for the socket.
    let is_folder = |volume: &Node| volume.entries().iter().any(|(key, _)| key.text() == "emptyDir");
    for volume in wanted {
        let name = name_of(volume);
        match volumes.iter_mut().find(|each| name_of(each) == name) {
            Some(found) if of_earlier.contains(name) => *found = volume.clone(),
            Some(found) if found == volume || is_folder(found) && is_folder(volume) => {}
            Some(_) => return Err(format!("rename its volume `{name}`, since the sidecar needs one of that name")),
            None => volumes.push(volume.clone()),
        }
    }
    Ok(())
}

fn mounted_by<'a>(containers: impl IntoIterator<Item = &'a Node>) -> HashSet<&'a str> {
    containers.into_iter().flat_map(|each| each.get("volumeMounts").items()).map(name_of).collect()
}

/// The one port of a sidecar.
fn port_of(sidecar: &Node) -> &str {
    sidecar.get("ports").items().first().map_or("", |port| port.get("containerPort").text())
}

fn name_of(node: &Node) -> &str {
    node.get("name").text()
}
