"""A two-node Ray cluster on loopback that contacts nothing else.

A Ray head node asks cloud metadata addresses which cloud it is in, even with usage statistics off,
unless it finds ~/ray_bootstrap_config.yaml. So the nodes get a home folder that holds one. Before
any node starts, Ray's source is read to make sure that this still prevents the look-up.
"""

import ast
import contextlib
import importlib.util
import os
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

METADATA_HOSTS = re.compile(r"169\.254\.169\.254|metadata\.google\.internal")
LOOK_UP, READER = "get_cloud_from_metadata_requests", "get_cluster_config_to_report"
USAGE, HEAD = "_common/usage/usage_lib.py", "dashboard/modules/usage_stats/usage_stats_head.py"
# These run only on a TPU host, in Ray's own tests, in its sandbox, or in its Azure launcher.
DORMANT = {
    "_private/accelerators/tpu.py",
    "_private/test_utils.py",
    "experimental/sandbox/config.py",
    "autoscaler/_private/_azure/node_provider.py",
}


def ray_sources():
    """Ray's files that bear on the look-up, read without importing it."""
    root = Path(importlib.util.find_spec("ray").origin).parent
    texts = {p.relative_to(root).as_posix(): p.read_text("utf-8") for p in root.rglob("*.py")}
    return {
        name: text
        for name, text in texts.items()
        if METADATA_HOSTS.search(text) or LOOK_UP in text or READER in text
    }


def check_look_up_is_prevented(sources):
    assert sources.keys() - DORMANT == {USAGE, HEAD}, "other files of Ray's may now look it up"
    (reading,) = calls(ast.parse(sources[HEAD]), READER)
    assert ast.unparse(reading.args[0]) == "os.path.expanduser('~/ray_bootstrap_config.yaml')"
    assert LOOK_UP not in sources[HEAD]
    usage = ast.parse(sources[USAGE])
    functions = {node.name: node for node in usage.body if isinstance(node, ast.FunctionDef)}
    hosts = len(METADATA_HOSTS.findall(ast.unparse(usage)))
    assert hosts == len(METADATA_HOSTS.findall(ast.unparse(functions[LOOK_UP])))
    (if_missing,) = (
        node
        for node in ast.walk(functions[READER])
        if isinstance(node, ast.ExceptHandler) and ast.unparse(node.type) == "FileNotFoundError"
    )
    assert calls(usage, LOOK_UP) == calls(if_missing, LOOK_UP), "Ray looks it up in another case"


def calls(tree, name):
    found = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return {call for call in found if ast.unparse(call.func).endswith(name)}


@contextlib.contextmanager
def cluster():
    check_look_up_is_prevented(ray_sources())
    assert "ray" not in sys.modules, "Ray reads its loopback switch as it is imported"
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0")
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Keeps Ray on loopback.
        from ray.cluster_utils import Cluster

        node = {
            "num_cpus": 1,
            "resources": {"TPU": 0},
            "node_ip_address": "127.0.0.1",
            "object_store_memory": 100 * 2**20,
        }
        with mock.patch.dict(os.environ, HOME=home, USERPROFILE=home):
            nodes = Cluster(True, head_node_args={**node, "include_dashboard": False})
            nodes.add_node(**node)
            try:
                yield nodes.address
            finally:
                nodes.shutdown()
