//! Tells the pods that cannot run on Linux, however they are sent to Windows.

use std::collections::HashSet;

use super::yaml::{self, Node};

const SYSTEM_LABELS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];
/// Only Windows nodes have it.
const BUILD_LABEL: &str = "node.kubernetes.io/windows-build";

/// The RuntimeClasses that send their pods to Windows.
#[derive(Default)]
pub struct WindowsClasses(HashSet<String>);

impl WindowsClasses {
    /// Those that the stream defines, before or after their pods.
    pub fn find(stream: &str) -> Result<Self, String> {
        let mut found = Self::default();
        if stream.contains("node.k8s.io/") {
            yaml::edit_documents(stream, &mut |document| {
                let objects = document.get("items").items().iter().chain([&*document]);
                let classes = objects.filter(|object| {
                    !object.get("handler").is_null() && selects_windows(object.get("scheduling").get("nodeSelector"))
                });
                found.0.extend(classes.map(|class| class.get("metadata").get("name").text().to_owned()));
                Ok(())
            })?;
        }
        Ok(found)
    }

    /// Of a class that is only in the cluster, the name is all that is known.
    fn contains(&self, name: &str) -> bool {
        self.0.contains(name) || name.contains("windows") || name.contains("wcow")
    }
}

/// The field of a pod's `spec` that sends it to Windows.
pub fn sent_by(spec: &Node, classes: &WindowsClasses) -> Option<&'static str> {
    let required = spec.get("affinity").get("nodeAffinity").get("requiredDuringSchedulingIgnoredDuringExecution");
    let terms = required.get("nodeSelectorTerms").items();
    let rules_out_linux = |term: &Node| term.get("matchExpressions").items().iter().any(excludes_linux);
    let is_host_process = |node: &Node| node.get("securityContext").get("windowsOptions").get("hostProcess").is_true();
    let fields = [
        ("os", spec.get("os").get("name").text() == "windows"),
        ("nodeSelector", selects_windows(spec.get("nodeSelector"))),
        ("node affinity", !terms.is_empty() && terms.iter().all(rules_out_linux)),
        ("hostProcess", spec.get("containers").items().iter().chain([spec]).any(is_host_process)),
        ("runtimeClassName", classes.contains(spec.get("runtimeClassName").text())),
    ];
    fields.into_iter().find_map(|(field, is_sent)| is_sent.then_some(field))
}

/// Whether it tolerates the taint of Windows nodes, and does not say that it is for Linux.
pub fn is_tolerated(spec: &Node) -> bool {
    let names_windows = |rule: &Node| ["key", "value"].iter().any(|key| rule.get(key).text().contains("windows"));
    let mut systems = SYSTEM_LABELS.iter().map(|label| spec.get("nodeSelector").get(label));
    spec.get("tolerations").items().iter().any(names_windows) && spec.get("os").is_null() && systems.all(Node::is_null)
}

fn selects_windows(selector: &Node) -> bool {
    let is_other = |label: &&str| !matches!(selector.get(label).text(), "" | "linux");
    SYSTEM_LABELS.iter().any(is_other) || !selector.get(BUILD_LABEL).is_null()
}

fn excludes_linux(rule: &Node) -> bool {
    let names_linux = rule.get("values").items().iter().any(|value| value.text() == "linux");
    match (rule.get("key").text(), rule.get("operator").text()) {
        (BUILD_LABEL, operator) => !matches!(operator, "NotIn" | "DoesNotExist"),
        (key, operator) => SYSTEM_LABELS.contains(&key) && operator == if names_linux { "NotIn" } else { "In" },
    }
}
