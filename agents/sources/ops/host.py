"""A snapshot of the machine that this process runs on. Command lines are left out, as they can hold secrets."""

import asyncio
import platform
import time
from contextlib import suppress
from typing import Any

import psutil

from agents.tools.contract import Target

SAMPLE_SECONDS = 0.2
MAX_PROCESSES = 5


async def read(target: Target) -> dict[str, Any]:
    return await asyncio.to_thread(_snapshot)


def _snapshot() -> dict[str, Any]:
    before = {process.pid: sum(process.info["cpu_times"][:2]) for process in _processes()}
    start = time.monotonic()
    cpu_percent = psutil.cpu_percent(SAMPLE_SECONDS)
    processes = [
        {
            "name": process.info["name"],
            "cpu_percent": round(100 * spent / (time.monotonic() - start)),
            "memory_mb": process.info["memory_info"].rss // 2**20,
        }
        for process in _processes()
        if process.pid in before and (spent := sum(process.info["cpu_times"][:2]) - before[process.pid]) >= 0
    ]
    memory = psutil.virtual_memory()
    return {
        "host": platform.node(),
        "uptime_hours": round((time.time() - psutil.boot_time()) / 3600, 1),
        "cpus": psutil.cpu_count(),
        "cpu_percent": cpu_percent,
        "load_average": [round(load, 2) for load in psutil.getloadavg()],
        "memory": {"total_mb": memory.total // 2**20, "used_percent": memory.percent},
        "swap_used_percent": psutil.swap_memory().percent,
        "disks": _disks(),
        "processes": sorted(processes, key=lambda row: (row["cpu_percent"], row["memory_mb"]))[::-1][:MAX_PROCESSES],
    }


def _processes() -> list[psutil.Process]:
    found = psutil.process_iter(["name", "cpu_times", "memory_info"])
    return [process for process in found if all(process.info.values())]


def _disks() -> list[dict[str, Any]]:
    # A container's root is no physical partition, and a read-only image is always full.
    writable = {disk.device: disk.mountpoint for disk in psutil.disk_partitions() if "ro" not in disk.opts.split(",")}
    disks = []
    for mount in sorted({"/", *writable.values()})[:20]:
        with suppress(OSError):
            usage = psutil.disk_usage(mount)
            disks.append({"mount": mount, "total_gb": round(usage.total / 2**30, 1), "used_percent": usage.percent})
    return disks
