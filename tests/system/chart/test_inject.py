"""Which workloads `sideflake inject` edits, where it finds the sidecar, and what it refuses."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import pytest
import yaml

from api.accounts import account
from chart.helm import PLUGIN, offline, render
from chart.injector import ANY_ACCOUNT, Injector, as_kubectl_reads, pod
from harness import Namespace, binary, run


@pytest.fixture
def injector(tmp_path: Path) -> Injector:
    return Injector(tmp_path)


def sidecar_of(template: Any) -> Any:
    [sidecar] = [each for each in template["spec"]["initContainers"] if each["name"] == "sideflake"]
    return sidecar


def test_each_kind_of_workload_gets_the_same_pod(injector: Injector) -> None:
    def workloads(of: Any) -> list[Any]:
        template = {"template": {"metadata": of["metadata"], "spec": of["spec"]}}
        specs = [
            *(("apps/v1", kind, template) for kind in ("Deployment", "StatefulSet", "DaemonSet")),
            ("apps/v1", "ReplicaSet", template),
            ("v1", "ReplicationController", template),
            ("argoproj.io/v1alpha1", "Rollout", template),
            ("apps.openshift.io/v1", "DeploymentConfig", template),
            ("keda.sh/v1alpha1", "ScaledJob", {"jobTargetRef": template}),
            ("batch/v1", "Job", template),
            ("batch/v1", "CronJob", {"jobTemplate": {"spec": template}}),
        ]
        return [
            {"apiVersion": version, "kind": kind, "metadata": {"name": "w"}, "spec": spec}
            for version, kind, spec in specs
        ]

    first = injector.run("".join(map(json.dumps, workloads(pod()))))
    assert as_kubectl_reads(first.stdout) == workloads(injector.edit(pod()))
    assert "CronJob home/w: now has the sidecar of release ids" in first.stderr

    second = injector.run(first.stdout)
    assert second.stdout == first.stdout
    assert second.stderr.count("already has") == 10


def custom(kind: str, spec: Any, version: str = "example.com/v1", **metadata: Any) -> Any:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "w"} | metadata, "spec": spec}


def test_a_pod_template_in_another_kind_gets_a_line_or_on_request_the_sidecar(
    injector: Injector,
) -> None:
    def cluster(head: Any, worker: Any, **metadata: Any) -> Any:
        spec = {"head": {"template": head}, "workers": [{"podTemplate": worker}]}
        return custom("Cluster", spec, **metadata) | {"status": {"last": plain}}

    asks = {"annotations": {"sideflake/inject": "true"}}
    plain, asking = {"spec": pod()["spec"]}, {"metadata": asks, "spec": pod()["spec"]}
    done = injector.run(json.dumps(cluster(plain, asking)))
    head, worker = done.stderr.splitlines()
    assert head.startswith("Cluster home/w, .spec.head.template: left alone")
    assert 'annotate it sideflake/inject: "true"' in head
    assert worker.startswith("Cluster home/w, .spec.workers[0].podTemplate: now has the sidecar")
    [edited] = as_kubectl_reads(done.stdout)
    with_sidecar = edited["spec"]["workers"][0]["podTemplate"]
    assert with_sidecar["spec"] == injector.edit(pod())["spec"]
    assert edited == cluster(plain, with_sidecar)

    assert injector.run(json.dumps(cluster(plain, plain, **asks))).stderr.count("now has") == 2


def test_what_cannot_take_the_sidecar_gets_a_line_that_says_why(injector: Injector) -> None:
    maker = {"kind": "Deployment", "name": "web"}
    owners = [maker | {"controller": True}]
    given = yaml.safe_dump_all(
        [
            custom("Rollout", {"workloadRef": maker}, "argoproj.io/v1alpha1"),
            custom("ReplicaSet", {"template": pod()}, "apps/v1", ownerReferences=owners),
            custom("Runner", {"podSpec": pod()["spec"]}),
        ]
    )
    done = injector.run(given)
    assert done.stdout == given
    rollout, replica_set, runner = done.stderr.splitlines()
    for line in (rollout, replica_set):
        assert "those of Deployment web; add the sidecar there" in line
    assert runner.endswith("its containers are in no pod template; add the sidecar by label")


def affinity(*terms: list[str], key: str = "kubernetes.io/os") -> Any:
    """Each term is an operator and its values."""
    rules = [{"key": key, "operator": how, "values": values} for how, *values in terms]
    required = {"nodeSelectorTerms": [{"matchExpressions": [rule]} for rule in rules]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def test_windows_pods_are_known_however_they_are_scheduled(injector: Injector) -> None:
    build, windows = "node.kubernetes.io/windows-build", {"kubernetes.io/os": "windows"}
    host_process = {"securityContext": {"windowsOptions": {"hostProcess": True}}}
    runtime_class = {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "ltsc"},
        "handler": "runhcs",
        "scheduling": {"nodeSelector": windows},
    }
    pods = [
        pod(os={"name": "windows"}),
        pod(nodeSelector=windows),
        pod(nodeSelector={"beta.kubernetes.io/os": "windows"}),
        pod(nodeSelector={build: "10.0.20348"}),
        pod(affinity=affinity(["In", "windows"])),
        pod(affinity=affinity(["NotIn", "linux"], ["In", "windows"])),
        pod(affinity=affinity(["Exists"], key=build)),
        pod(**host_process),
        pod(containers=[{"name": "app"} | host_process]),
        pod(runtimeClassName="ltsc"),
        pod(runtimeClassName="windows-2022"),
    ]
    given = yaml.safe_dump_all([*pods, runtime_class])
    done = injector.run(given)
    assert done.stdout == given
    assert done.stderr.count("sends it to Windows") == len(pods)


def test_a_pod_that_may_run_on_linux_gets_the_sidecar(injector: Injector) -> None:
    tolerations = [{"key": "os", "value": "windows"}]
    pods = [
        pod(nodeSelector={"kubernetes.io/os": "linux"}, tolerations=tolerations),
        pod(affinity=affinity(["NotIn", "windows"])),
        pod(affinity=affinity(["In", "windows"], ["In", "linux"])),
        pod(runtimeClassName="gvisor"),
        pod(tolerations=tolerations),
    ]
    *lines, warning = injector.run(yaml.safe_dump_all(pods)).stderr.splitlines()
    assert lines == ["Pod home/p: now has the sidecar of release ids"] * len(pods)
    assert "tolerates Windows nodes" in warning


def annotated(template: Any, **annotations: str) -> Any:
    """Each name is one of sideflake's."""
    notes = {f"sideflake/{name}": value for name, value in annotations.items()}
    notes = template["metadata"].get("annotations", {}) | notes
    return template | {"metadata": template["metadata"] | {"annotations": notes}}


def test_pods_on_the_hosts_network_are_told_to_take_a_port_each(tmp_path: Path) -> None:
    injector = Injector(tmp_path, ANY_ACCOUNT | {"monitoring": {"scrapeAnnotations": True}})
    given = pod(hostNetwork=True)
    assert "annotation sideflake/port" in injector.run(json.dumps(given)).stderr
    assert "warning" not in injector.run(json.dumps(annotated(given, port="9464"))).stderr

    moved = injector.edit(annotated(given, port="9464"))
    assert "9463" not in json.dumps(moved)
    assert sidecar_of(moved)["ports"] == [{"name": "sideflake", "containerPort": 9464}]
    assert {"name": "SIDEFLAKE_METRICS_ADDR", "value": ":9464"} in sidecar_of(moved)["env"]
    assert moved["metadata"]["annotations"]["prometheus.io/port"] == "9464"
    assert injector.edit(annotated(injector.edit(given), port="9464")) == moved


def test_a_port_that_cannot_work_is_refused(injector: Injector) -> None:
    for port in ("metrics", "0", "65536"):
        error = injector.run(json.dumps(annotated(pod(), port=port)), expect=2).stderr
        assert "sideflake/port must be the number of a port" in error
    taken = pod(containers=[{"name": "app", "ports": [{"containerPort": 9463}]}])
    assert "uses port 9463 itself" in injector.run(json.dumps(taken), expect=2).stderr
    assert sidecar_of(injector.edit(annotated(taken, port="9464")))


@pytest.mark.parametrize("name", ["sideflake-key", "sideflake-token", "sideflake-socket"])
def test_a_volume_of_the_pods_own_is_not_replaced(injector: Injector, name: str) -> None:
    given = pod(volumes=[{"name": name, "secret": {"secretName": "mine"}}])
    assert f"rename its volume `{name}`" in injector.run(json.dumps(given), expect=2).stderr


def test_a_pod_keeps_to_the_generators_that_its_account_may_use(tmp_path: Path) -> None:
    clients = [{"serviceAccount": "default", "generators": ["snowflake"]}]
    injector = Injector(tmp_path, {"clients": clients})
    assert injector.edit(pod())["metadata"]["annotations"] == {"sideflake/generators": "snowflake"}

    greedy = json.dumps(annotated(pod(), generators="snowflake, code"))
    error = injector.run(greedy, expect=2).stderr
    clients += yaml.safe_load("\n".join(line for line in error.splitlines() if line[:3] == "  -"))
    assert clients[1]["generators"] == ["code"]
    unchecked = injector.run(greedy, "--any-account").stdout
    assert Injector(tmp_path, {"clients": clients}).run(greedy).stdout == unchecked


def test_running_it_again_upgrades_the_sidecar_where_it_stands(tmp_path: Path) -> None:
    before = ANY_ACCOUNT | {"image": {"tag": "old"}, "redis": {"caSecret": {"name": "ca"}}}
    old, new = Injector(tmp_path / "old", before), Injector(tmp_path / "new")
    given = pod(volumes=[{"name": "sideflake-own", "emptyDir": {}}])
    injected, expected = old.edit(given), new.edit(given)
    for each in (injected, expected):
        each["spec"]["initContainers"].insert(0, expected["spec"]["containers"][0] | {"name": "a"})
    assert "sideflake-redis-ca" in json.dumps(injected["spec"]["volumes"])
    assert sidecar_of(injected)["image"] == "sideflake:old"
    assert new.edit(injected) == expected


def test_a_workload_is_not_moved_to_another_pool(injector: Injector, tmp_path: Path) -> None:
    injected = injector.run(json.dumps(pod())).stdout
    namesake = Injector(tmp_path / "namesake", ANY_ACCOUNT, "-n", "elsewhere")
    assert "can issue the same IDs" in namesake.run(injected, expect=2).stderr
    other = Injector(tmp_path / "other", ANY_ACCOUNT | {"poolName": "other"})
    assert other.run(injected, "--pool", "other").stdout == injected
    unlabelled = injected.replace("sideflake/pool:", "was:")
    assert "serves pool default" in other.run(unlabelled, "--pool", "other", expect=2).stderr


def test_some_workloads_are_left_alone(injector: Injector) -> None:
    def hook(event: str) -> Any:
        return pod() | {"metadata": {"name": "p", "annotations": {"helm.sh/hook": event}}}

    exempt = [
        annotated(pod(), inject="false"),
        hook("test"),
        *render({"demo": {"enabled": True}, "admin": {"enabled": True}}).values(),
    ]
    given = yaml.safe_dump_all(exempt)
    assert injector.run(given).stdout == given
    assert sidecar_of(injector.edit(hook("pre-upgrade")))


def test_an_account_without_rights_is_refused_with_the_values_to_add(tmp_path: Path) -> None:
    web = pod(serviceAccountName="web")
    far = pod() | {"metadata": {"name": "p", "namespace": "007"}}
    given = yaml.safe_dump_all([web, web, far, pod(serviceAccountName="ids-sideflake")])
    bare = Injector(tmp_path, {})
    error = bare.run(given, expect=2).stderr
    assert "`clients` in the values of release ids in namespace home" in error
    clients = yaml.safe_load("\n".join(line for line in error.splitlines() if line[:3] == "  -"))
    assert clients == [
        {"namespace": "home", "serviceAccount": "web"},
        {"namespace": "007", "serviceAccount": "default"},
    ]
    unchecked = bare.run(given, "--any-account").stdout
    assert Injector(tmp_path, {"clients": clients}).run(given).stdout == unchecked


def test_a_release_that_joins_a_pool_says_what_that_pool_must_list(tmp_path: Path) -> None:
    done = Injector(tmp_path, {"poolNamespace": "ids"}).run(json.dumps(pod()))
    assert 'namespace ids must list {namespace: "home", serviceAccount: "default"}' in done.stderr
    assert "sideflake-key" not in done.stdout


def test_only_a_pod_in_the_pools_namespace_mounts_the_key(tmp_path: Path) -> None:
    injector = Injector(tmp_path, {"injection": {"enabled": True}})
    at_home = pod() | {"metadata": {"name": "p", "namespace": "home"}}
    for given, flags, mounts in [
        (pod(), [], True),
        (pod(), ["--into", "shop", "--any-account"], False),
        (at_home, ["--into", "shop"], True),
    ]:
        edited = injector.edit(given, *flags)
        assert ("sideflake-key" in json.dumps(edited)) == mounts
        assert {"name": "SIDEFLAKE_NAMESPACE", "value": "home"} in sidecar_of(edited)["env"]


def test_a_pod_is_told_when_it_loses_its_accounts_pull_secrets(tmp_path: Path) -> None:
    injector = Injector(tmp_path, ANY_ACCOUNT | {"image": {"pullSecrets": ["registry"]}})
    assert "pull Secrets" in injector.run(json.dumps(pod())).stderr
    assert "warning" not in injector.run(json.dumps(pod(imagePullSecrets=[{"name": "a"}]))).stderr


def test_a_file_without_a_usable_release_is_named(injector: Injector) -> None:
    assert "ids (pool default)" in injector.run("", "--pool", "other", expect=2).stderr
    injector.release.write_text(injector.release.read_text().replace("format: 1", "format: 2"))
    assert "upgrade sideflake" in injector.run("", expect=2).stderr
    injector.release.write_text("poolName: default\n")
    assert "no release of sideflake's chart" in injector.run("", expect=2).stderr


def test_it_post_renders_a_stock_chart(injector: Injector, program: str, tmp_path: Path) -> None:
    (tmp_path / "sideflake").symlink_to(binary())
    env = offline() | {"HOME": str(tmp_path), "PATH": f"{tmp_path}{os.pathsep}{offline()['PATH']}"}

    def helm(*args: str | Path) -> str:
        return subprocess.check_output([program, *args], env=env, cwd=tmp_path, text=True)

    helm("create", "web")
    if program == "helm4":
        helm("plugin", "install", PLUGIN)
    flags = [f"--post-renderer-args={each}" for each in ("inject", f"--from={injector.release}")]
    plain = as_kubectl_reads(helm("template", "web", "web"))
    edited = as_kubectl_reads(helm("template", "web", "web", "--post-renderer=sideflake", *flags))
    assert len(edited) == len(plain)
    [changed] = [each for each in edited if each not in plain]
    assert changed["kind"] == "Deployment"
    assert sidecar_of(changed["spec"]["template"])


@pytest.mark.api
def test_the_installed_release_gives_what_its_file_gives(
    namespace: Namespace, tmp_path: Path
) -> None:
    def inject(*flags: str, expect: int = 0, env: Any = None) -> Any:
        env = env or {"KUBECONFIG": str(namespace.server.kubeconfig)}
        place = ("--namespace", namespace.name)
        return run("inject", *place, *flags, env=env, stdin=json.dumps(pod()), expect=expect)

    assert f"--namespace {namespace.name} of the cluster" in inject(expect=2).stderr
    values = {"clients": [{"namespace": "default", "serviceAccount": "default"}]}
    definition = render(values, "-n", namespace.name)["ConfigMap/sidecar.ids-sideflake"]
    namespace.create("configmaps", definition)
    # The kubeconfig's namespace is `default`.
    from_file = Injector(tmp_path, values, "-n", namespace.name)
    assert inject().stdout == from_file.run(json.dumps(pod()), "--into", "default").stdout

    namespace.create("configmaps", json.loads(json.dumps(definition).replace("ids", "blue")))
    assert "choose with --release" in inject(expect=2).stderr
    assert "release blue" in inject("--release", "blue").stderr
    refusal = inject(expect=1, env=account(namespace, tmp_path)).stderr
    assert 'cannot list resource "configmaps"' in refusal
