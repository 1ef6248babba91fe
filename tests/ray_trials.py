"""Trains on real Ray clusters, in the current folder. `test_clusters.py` runs it in a network namespace."""

import json
import os
import socket
import sys
import threading
from importlib import resources
from pathlib import Path
from unittest import mock

import psutil

import playmill

QUIET = {"evaluation.games": 0, "evaluation.quick_games": 0}
WATCHER = """
import os, sys
def note(host):
    with open({log!r}, "a") as log:
        log.write(f"{{os.getpid()}} {{host}}\\n")
def hook(event, args):
    if event == "socket.getaddrinfo":
        note(args[0])
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        note(args[1][0])
note("localhost")
sys.addaudithook(hook)
"""


def nodes():
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "ab" * 32}
    import ray
    from ray.cluster_utils import Cluster

    with mock.patch("ray._private.node.Node.start_api_server"):
        quick = {"health_check_period_ms": 300, "health_check_initial_delay_ms": 0}
        cluster = Cluster(True, head_node_args={"num_cpus": 1, "_system_config": quick})
    try:
        second = cluster.add_node(num_cpus=1)
        cluster.connect()
        told = {
            "sweep": playmill.sweep("cartpole", steps=4096, trials=3, out="sweep", cluster=cluster.address)
        }
        Path("cards.py").write_text((resources.files(playmill) / "starter.py").read_text("utf-8"), "utf-8")
        cfr = {"cfr.shards": 5, "cfr.traversals": 300, "cfr.variant": "external"}

        def kill(progress):
            if progress.row.get("generation") == 4:
                busy = {
                    each.ppid() for each in psutil.Process().children(True) if "ray::" in each.cmdline()[0]
                }
                told["nodes_used"] = len(busy)
                threading.Timer(0.01, cluster.remove_node, [second, False]).start()

        for game, options, listener in [
            ("cards.py", {"learner": "cfr", "generations": 4, "threads": 2, "settings": QUIET | cfr}, None),
            ("racing", {"generations": 25, "settings": QUIET}, kill),
        ]:
            name = Path(game).stem
            playmill.train(game, seed=1, out=f"{name}-alone", **options)
            playmill.train(
                game, seed=1, out=f"{name}-shared", cluster=cluster.address, on_progress=listener, **options
            )
        return told
    finally:
        ray.shutdown()
        cluster.shutdown()


def local():
    (log := Path("calls.log").absolute()).touch()
    Path("sitecustomize.py").write_text(watcher := WATCHER.format(log=str(log)))
    os.environ["PYTHONPATH"], listening = str(Path.cwd()), set()
    exec(watcher, {})

    def look(_):
        listening.update(
            each.laddr.ip.removeprefix("::ffff:")
            for each in psutil.net_connections()
            if each.status == "LISTEN"
        )

    options = {"learner": "evolve", "generations": 3, "seed": 1, "settings": QUIET}
    playmill.train("cartpole", out="shared", cluster="local", on_progress=look, **options)
    playmill.train("cartpole", out="alone", **options)
    processes, hosts = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    return {"listening": list(listening), "called": list(set(hosts)), "watched": len(set(processes))}


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == ["lo"]
    print(json.dumps({"nodes": nodes, "local": local}[sys.argv[1]]()))
