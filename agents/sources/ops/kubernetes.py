"""Reading and restarting one deployment, named as `namespace/name`, through the Kubernetes API."""

import asyncio
import json
from datetime import UTC, datetime
from typing import Any

from agents.sources.ops import endpoints, logs
from agents.sources.ops.endpoints import Endpoint, optional
from agents.tools.contract import Target, ToolError
from qadra.connections.client import ConnectionClient

MAX_PODS = 10
MAX_EVENTS = 10
DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"

_OPERATORS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


async def read(target: Target, lines: int) -> dict[str, Any]:
    """Return the deployment, its pods with the least healthy first, their warnings, and that first pod's log."""
    namespace, name = target.value.split("/")
    core = f"/api/v1/namespaces/{namespace}"
    async with endpoints.connect(target.connection) as cluster:
        deployment = await cluster.json(_path(target))
        listed = await cluster.json(f"{core}/pods", labelSelector=_selector(deployment["spec"]["selector"]), limit=500)
        pods = sorted(map(_pod, listed["items"]), key=lambda pod: (pod["ready"], -pod["restarts"]))
        warnings = await optional(_warnings(cluster, core, {name, *(pod["name"] for pod in pods)}))
        read_logs = {
            key: await optional(_log(cluster, core, pods[0]["name"], container, lines))
            for key, container in (_containers_to_read(pods[0]) if pods else {}).items()
        }
    status = deployment.get("status", {})
    return {
        "deployment": target.value,
        "replicas": deployment["spec"].get("replicas", 1),
        "ready": status.get("readyReplicas", 0),
        "updated": status.get("updatedReplicas", 0),
        "problems": [each.get("message") for each in status.get("conditions", []) if _is_problem(each)],
        "pods": pods[:MAX_PODS],
        "warnings": warnings,
        "log": None,
        **read_logs,
    }


async def restart(target: Target) -> dict[str, Any]:
    """Restart a deployment as `kubectl rollout restart` does, with a new annotation on the pods' template."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    patch = {"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": now}}}}}
    async with endpoints.connect(target.connection) as cluster:
        if (await cluster.json(_path(target)))["spec"].get("paused"):
            raise ToolError(f"the deployment {target.value} is paused, so it would not restart; resume it first")
        headers = {"Content-Type": "application/strategic-merge-patch+json"}
        await cluster.send("PATCH", _path(target), body=json.dumps(patch).encode(), headers=headers)
    return {"restarted": target.value, "at": now}


async def test(client: ConnectionClient) -> str:
    """Ask for the version, which is often open to anyone, and for a list that any account may read and nobody else."""
    async with endpoints.connect(client.connection) as cluster:
        version = await cluster.version("gitVersion")
        await cluster.json("/apis/apps/v1")
    return f"Kubernetes {version} answered."


def _path(target: Target) -> str:
    namespace, name = target.value.split("/")
    return f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}"


def _selector(selector: dict[str, Any]) -> str:
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for term in selector.get("matchExpressions", []):
        terms.append(_OPERATORS[term["operator"]].format(key=term["key"], values=",".join(term.get("values", []))))
    return ",".join(terms)


def _is_problem(condition: dict[str, Any]) -> bool:
    return bool(condition["status"] == ("True" if condition["type"] == "ReplicaFailure" else "False"))


def _pod(pod: dict[str, Any]) -> dict[str, Any]:
    """Summarise a pod by its containers, since a pod in a crash loop can still be in the phase Running."""
    status = pod.get("status", {})
    starting = [each for each in status.get("initContainerStatuses", []) if not each.get("ready")]
    declared = [container["name"] for container in pod["spec"]["containers"]]
    started = {each["name"]: each for each in status.get("containerStatuses", [])}  # listed by name, not as declared
    containers = [_container(each) for each in (*starting, *(started[name] for name in declared if name in started))]
    return {
        "name": pod["metadata"]["name"],
        "phase": status.get("phase"),
        "ready": bool(containers) and all(each["ready"] for each in containers),
        "restarts": sum(each["restarts"] for each in containers),
        "containers": sorted(containers, key=lambda each: (each["ready"], -each["restarts"])),
        "default_container": pod["metadata"].get("annotations", {}).get(DEFAULT_CONTAINER),
    }


def _containers_to_read(pod: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Choose the container for `log`, and one for `unready_log` if that choice would hide one that is failing."""
    if not pod["containers"]:
        return {}
    worst = pod["containers"][0]
    default = next((each for each in pod["containers"] if each["name"] == pod["default_container"]), worst)
    if default is worst or default["state"] == "PodInitializing":  # it has no log until the init containers end
        return {"log": worst}
    return {"log": default} if worst["ready"] else {"log": default, "unready_log": worst}


def _container(status: dict[str, Any]) -> dict[str, Any]:
    states: dict[str, Any] = status.get("state") or {"unknown": {}}
    state, details = next(iter(states.items()))
    return {
        "name": status["name"],
        "image": status.get("image"),
        "ready": status.get("ready", False),
        "restarts": status.get("restartCount", 0),
        "state": details.get("reason") or state,
        "last_exit": status.get("lastState", {}).get("terminated", {}).get("reason"),
    }


async def _warnings(cluster: Endpoint, core: str, names: set[str]) -> list[str]:
    events = (await cluster.json(f"{core}/events", fieldSelector="type=Warning", limit=500))["items"]
    relevant = [event for event in events if event["involvedObject"].get("name") in names]
    relevant.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")
    latest = relevant[-MAX_EVENTS:]
    return [f"{event['involvedObject']['name']}: {event.get('reason')}: {event.get('message')}" for event in latest]


async def _log(cluster: Endpoint, core: str, pod: str, container: dict[str, Any], lines: int) -> dict[str, Any]:
    query = {"container": container["name"], "tailLines": logs.TAIL_LINES, "limitBytes": 4 * logs.WINDOW_BYTES}
    if container["state"] == "CrashLoopBackOff":
        query["previous"] = "true"
    content = await cluster.send("GET", f"{core}/pods/{pod}/log", params=query)
    return {"pod": pod, "container": container["name"], **await asyncio.to_thread(logs.condense, content, lines=lines)}
