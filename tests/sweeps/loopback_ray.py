"""Holds a one-node Ray cluster on loopback until its standard input closes.

By default Ray listens on every interface and its dashboard process asks cloud metadata
addresses where it runs, even with usage reports off. So that process is never started, and
the accelerators are stated, not detected.
"""

import os
import secrets
import sys

VARIABLES = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps to loopback, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
}

if __name__ == "__main__":
    os.environ.update(VARIABLES)
    import ray
    from ray._private.node import Node

    assert callable(Node.start_api_server)
    assert ray.util.get_node_ip_address() == "127.0.0.1"
    Node.start_api_server = lambda *args, **kwargs: None
    cluster = ray.init(
        "local",
        num_cpus=2,
        num_gpus=0,
        resources={"TPU": 0},
        object_store_memory=100_000_000,
        include_dashboard=False,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
    )
    print(cluster.address_info["gcs_address"], flush=True)
    sys.stdin.read()
    ray.shutdown()
