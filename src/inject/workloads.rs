//! Finds the pod templates in a stream of Kubernetes objects, and reports on each.

use std::collections::HashSet;

use super::definition::Definition;
use super::pod::Pod;
use super::windows::WindowsClasses;
use super::yaml::{self, Node};

const TEMPLATE: &[&str] = &["spec", "template"];

/// The API group and `kind` of each workload, and the path to its pod.
const WORKLOADS: [(&str, &str, &[&str]); 12] = [
    ("", "Pod", &[]),
    ("", "PodTemplate", &["template"]),
    ("", "ReplicationController", TEMPLATE),
    ("apps", "Deployment", TEMPLATE),
    ("apps", "StatefulSet", TEMPLATE),
    ("apps", "DaemonSet", TEMPLATE),
    ("apps", "ReplicaSet", TEMPLATE),
    ("batch", "Job", TEMPLATE),
    ("batch", "CronJob", &["spec", "jobTemplate", "spec", "template"]),
    ("argoproj.io", "Rollout", TEMPLATE),
    ("apps.openshift.io", "DeploymentConfig", TEMPLATE),
    ("keda.sh", "ScaledJob", &["spec", "jobTargetRef", "template"]),
];

/// No name in Kubernetes is longer. Notes repeat names, so a longer one could make them grow without bound.
const LONGEST_NAME: usize = 253;

#[derive(Default)]
pub struct Injected {
    pub stream: String,
    /// A line for each pod template, and warnings.
    pub notes: Vec<String>,
    /// What the release does not let accounts use, as items of its `clients`.
    pub missing_clients: Vec<String>,
}

/// `namespace` is where the objects that name none will go.
pub fn inject(stream: &str, definition: &Definition, namespace: &str) -> Result<Injected, String> {
    let classes = WindowsClasses::find(stream)?;
    let mut injector = Injector { definition, namespace, classes, result: Injected::default() };
    let stream = yaml::edit_documents(stream, &mut |document| injector.visit(document, "", ""))?;
    let mut seen = HashSet::new();
    injector.result.missing_clients.retain(|client| seen.insert(client.clone()));
    Ok(Injected { stream, ..injector.result })
}

struct Injector<'a> {
    definition: &'a Definition,
    namespace: &'a str,
    classes: WindowsClasses,
    result: Injected,
}

/// The object that a pod template is part of.
struct Owner {
    title: String,
    namespace: String,
    exemption: Option<String>,
    asks_for_sidecar: bool,
}

impl Injector<'_> {
    /// The items of a list such as `DeploymentList` may leave their version and kind to it.
    fn visit(&mut self, object: &mut Node, list_version: &str, list_kind: &str) -> Result<(), String> {
        let version = name_or(object.get("apiVersion"), list_version);
        let kind = name_or(object.get("kind"), list_kind);
        if let Some(kind) = kind.strip_suffix("List").filter(|_| !object.get("items").items().is_empty()) {
            return object.list_mut("items")?.iter_mut().try_for_each(|item| self.visit(item, &version, kind));
        }
        let metadata = object.get("metadata");
        let namespace = name_or(metadata.get("namespace"), self.namespace);
        let name = name_or(metadata.get("name"), metadata.get("generateName").text());
        let owner = Owner {
            title: format!("{kind} {namespace}/{name}"),
            namespace,
            exemption: exemption(object, &kind),
            asks_for_sidecar: asks_for_sidecar(object),
        };
        let group = version.split_once('/').map_or("", |(group, _)| group);
        match WORKLOADS.iter().find(|each| each.0 == group && each.1 == kind) {
            Some((.., path)) => self.edit(object, path, &owner, &owner.title),
            None => self.search(object, &mut String::new(), &owner),
        }
    }

    /// In a kind that is not known here, what looks like a pod may be a policy's pattern, or a patch for an operator.
    /// So it gets the sidecar only if it asks.
    fn search(&mut self, node: &mut Node, path: &mut String, owner: &Owner) -> Result<(), String> {
        let is_template = has_containers(node.get("spec"));
        if is_template || has_containers(node) {
            let title = if path.is_empty() { owner.title.clone() } else { format!("{}, {}", owner.title, name(path)) };
            if is_template && (owner.asks_for_sidecar || asks_for_sidecar(node)) {
                return self.edit(node, &[], owner, &title);
            }
            let reason = if is_template {
                "this kind may not run it as a pod; if it does, annotate it sideflake/inject: \"true\""
            } else {
                "its containers are in no pod template; add the sidecar by label"
            };
            self.result.notes.push(format!("{title}: left alone, since {reason}"));
            return Ok(());
        }
        let length = path.len();
        for (index, (key, child)) in node.children_mut().enumerate() {
            match key {
                Some("status") if length == 0 => continue,
                Some(key) => path.extend([".", key]),
                None => path.push_str(&format!("[{index}]")),
            }
            self.search(child, path, owner)?;
            path.truncate(length);
        }
        Ok(())
    }

    fn edit(&mut self, object: &mut Node, path: &[&str], owner: &Owner, title: &str) -> Result<(), String> {
        let outcome = match &owner.exemption {
            Some(reason) => Ok(format!("left alone, since {reason}")),
            None => (path.iter().try_fold(object, |node, key| node.get_mut(key)))
                .and_then(|node| self.edit_pod(Pod { node, namespace: &owner.namespace, definition: self.definition })),
        };
        let outcome = outcome.map_err(|problem| format!("{title}: {problem}"))?;
        self.result.notes.push(format!("{title}: {outcome}"));
        Ok(())
    }

    fn edit_pod(&mut self, mut pod: Pod) -> Result<String, String> {
        if let Some(reason) = pod.exemption(&self.classes) {
            return Ok(format!("left alone, since {reason}"));
        }
        let (before, mut warnings) = (pod.node.clone(), pod.warnings());
        warnings.extend(self.check_account(&mut pod)?);
        pod.add_sidecar()?;
        let verb = if *pod.node == before { "already has" } else { "now has" };
        let warnings: String = warnings.iter().map(|warning| format!("\nwarning: {warning}")).collect();
        Ok(format!("{verb} the sidecar of release {}{warnings}", self.definition.release()))
    }

    /// Keeps the pod to the generators that its account may use. Gives a warning if the release cannot tell.
    fn check_account(&mut self, pod: &mut Pod) -> Result<Option<String>, String> {
        let account = name(pod.account());
        let client = format!("namespace: \"{}\", serviceAccount: \"{account}\"", pod.namespace);
        if !self.definition.knows_accounts() {
            let home = self.definition.pool_namespace();
            return Ok(Some(format!("the pool's release in namespace {home} must list {{{client}}} under `clients`")));
        }
        let Some(allowed) = self.definition.generators_of(pod.namespace, &account) else {
            self.result.missing_clients.push(format!("{{{client}}}"));
            return Ok(None);
        };
        if !allowed.is_empty() {
            let denied: Vec<_> = pod.generators().filter(|name| !allowed.contains(name)).collect();
            self.result
                .missing_clients
                .extend((!denied.is_empty()).then(|| format!("{{{client}, generators: {denied:?}}}")));
            pod.name_generators(&allowed)?;
        }
        Ok(None)
    }
}

fn exemption(object: &Node, kind: &str) -> Option<String> {
    let metadata = object.get("metadata");
    // The hook's sidecar would wait for the pool that the hook is to create.
    if metadata.get("labels").get("app.kubernetes.io/name").text() == "sideflake" {
        return Some("it is part of sideflake's own chart".into());
    }
    // Helm 3 keeps its tests from a post-renderer, and Helm 4 does not.
    if metadata.get("annotations").get("helm.sh/hook").text().split(',').all(|hook| hook.trim().starts_with("test")) {
        return Some("it is a Helm test".into());
    }
    // A ReplicaSet is one revision of its owner, which knows it by its template.
    let maker = match kind {
        "ReplicaSet" | "ReplicationController" => {
            metadata.get("ownerReferences").items().iter().find(|owner| owner.get("controller").is_true())?
        }
        "Rollout" => Some(object.get("spec").get("workloadRef")).filter(|workload| !workload.is_null())?,
        _ => return None,
    };
    let (kind, maker) = (name(maker.get("kind").text()), name(maker.get("name").text()));
    Some(format!("its pods are those of {kind} {maker}; add the sidecar there"))
}

fn asks_for_sidecar(node: &Node) -> bool {
    node.get("metadata").get("annotations").get("sideflake/inject").is_true()
}

fn has_containers(spec: &Node) -> bool {
    let is_container = |each: &Node| !each.get("name").is_null() || !each.get("image").is_null();
    spec.get("containers").items().first().is_some_and(is_container)
}

fn name_or(node: &Node, default: &str) -> String {
    name(if node.text().is_empty() { default } else { node.text() })
}

fn name(text: &str) -> String {
    text.chars().take(LONGEST_NAME).collect()
}
