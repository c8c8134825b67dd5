"""Loads bin/serve on loopback: one client for 15 s, then 16 for 60 s. Linux only.

Usage: serve.py EXPORT_DIR [MANUAL_DIR]. Each answer is checked against the one that the same
dialogue got alone.
"""

import asyncio
import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
from reply import held_out_dialogues

from seq2seq_ctx import runtime

PORT = 18501
URL = f"http://127.0.0.1:{PORT}/v1/models/bench:predict"


def resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 // 10**6


async def load(dialogues, alone, clients, seconds, pid):
    counts, memory = {"replies": 0, "errors": 0, "wrong": 0}, []
    deadline = time.perf_counter() + seconds

    async def client(session, number):
        for dialogue in itertools.cycle(dialogues[number::clients]):
            if time.perf_counter() > deadline:
                return
            async with session.post(URL, json={"instances": [dialogue]}) as answer:
                if answer.ok:
                    reply = (await answer.json())["predictions"][0]["reply"]
                    counts["replies"] += 1
                    counts["wrong"] += reply != alone.setdefault(dialogue, reply)
                else:
                    counts["errors"] += 1

    async def watch():
        for _ in range(5):
            await asyncio.sleep(seconds / 5)
            memory.append(resident_megabytes(pid))

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(watch(), *(client(session, number) for number in range(clients)))
    rate = round(counts["replies"] / seconds, 1)
    print(json.dumps({"clients": clients, "per_second": rate, **counts, "megabytes": memory}))


def main(export_dir, manual_dir=None):
    runtime.import_tensorflow()
    dialogues, alone = [dialogue.decode() for dialogue in held_out_dialogues(manual_dir)], {}
    flags = [f"--export_dir={export_dir}", "--model_name=bench", f"--port={PORT}"]
    command = [sys.executable, "-m", "seq2seq_ctx", "serve", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            asyncio.run(load(dialogues, alone, 1, 15, server.pid))
            asyncio.run(load(list(alone), alone, 16, 60, server.pid))
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
