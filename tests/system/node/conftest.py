"""One node for the whole run, and a namespace for each test."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import released
from node import images
from node.cluster import Node
from node.space import REPOSITORY, Space


@pytest.fixture(scope="session")
def node(image_archive: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Node]:
    with Node(tmp_path_factory.mktemp("node")) as started:
        started.load(image_archive)
        yield started
    # The logs stay, but not etcd's and containerd's hundreds of megabytes.
    for data in ("etcd", "containerd"):
        shutil.rmtree(started.folder / data, ignore_errors=True)


@pytest.fixture(scope="session")
def last_release(node: Node, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Its chart. Its image is on the node, with its version as the tag."""
    folder, tag = tmp_path_factory.mktemp("released"), f"{REPOSITORY}:{released.VERSION}"
    node.load(images.of_sideflake(released.binary(), tag, folder / "image.tar"))
    return released.source(folder) / "charts/sideflake"


@pytest.fixture
def space(node: Node) -> Iterator[Space]:
    with temporary_space(node) as made:
        yield made


@pytest.fixture
def other_space(node: Node) -> Iterator[Space]:
    with temporary_space(node) as made:
        yield made


@contextmanager
def temporary_space(node: Node) -> Iterator[Space]:
    made = Space(node)
    yield made
    # pytest shows this only if the test failed.
    print(made.describe())
    made.delete()
