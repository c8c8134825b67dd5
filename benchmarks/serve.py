"""Loads bin/serve on loopback, and sends it the worst requests that it accepts. Linux only.

Usage: serve.py EXPORT_DIR [MANUAL_DIR [PART...]], where a part is load or worst.

load: one client for 20 s, then 16 for 30 s. Each answer is compared with the one that the same
dialogue got alone. worst: each request goes to a fresh server, with the peak memory that it adds
and the longest that another client's "Hi" waits meanwhile.
"""

import asyncio
import contextlib
import io
import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
from timing import openings

PORT = 18501
URL = f"http://127.0.0.1:{PORT}/v1/models/bench:predict"


def megabytes(pid, measure="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{measure}:")[2].split()[0]) * 1024 // 10**6


def worst_requests():
    """Each fills the limit on rows, on size or on both."""
    # Rare words reach the softmax's widest tail, and U+FDFA is normalised to 18 characters.
    marks, rare, swelling = "!" * 4000, "elk " * 1000, "\ufdfa"
    return {
        "score, 256 replies of 4,000 marks": ("score", [{"dialogue": "Hi", "reply": marks}] * 256),
        "score, 256 replies of rare words": ("score", [{"dialogue": "Hi", "reply": rare}] * 256),
        "attention, 256 long pairs": (
            "attention",
            [{"dialogue": rare[:2000], "reply": rare[:2000]}] * 256,
        ),
        "tag_turns, 256 x 1,000 turns": ("tag_turns", ["\n".join("a" * 1000)] * 256),
        "tag, 256 long texts": ("tag", [marks] * 256),
        "nbest, 256 long turns": ("nbest", [rare] * 256),
        "nbest, one word of 1 MB": ("nbest", ["a" * 10**6]),
        "nbest, a million marks": ("nbest", ["!" * 10**6]),
        "nbest, text that normalises to a million characters": ("nbest", [swelling * 58_000]),
        "attention, the same": ("attention", [{"dialogue": swelling * 58_000, "reply": "Oh."}]),
    }


async def post(session, signature, instances):
    """Returns the seconds that the answer took."""
    body = json.dumps({"signature_name": signature, "instances": instances}, ensure_ascii=False)
    start = time.perf_counter()
    async with session.post(URL, data=io.BytesIO(body.encode())) as answer:
        await answer.read()
        answer.raise_for_status()
    return time.perf_counter() - start


async def endure(name, request, pid):
    before, waits = megabytes(pid), []
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    async with aiohttp.ClientSession() as session:
        large = asyncio.create_task(post(session, *request))
        while not large.done():
            waits.append(await post(session, "", ["Hi"]))
            await asyncio.sleep(0.1)
    added = megabytes(pid, "VmHWM") - before
    print(f"{name}: {large.result():.1f} s, adds {added} MB, Hi waits {max(waits):.2f} s at most")


async def abandon(request):
    async with aiohttp.ClientSession() as session:
        clients = [asyncio.create_task(post(session, *request)) for _ in range(16)]
        await asyncio.sleep(2)
        for client in clients:
            client.cancel()
        await asyncio.gather(*clients, return_exceptions=True)
        print(f"after 16 clients hang up, Hi waits {await post(session, '', ['Hi']):.2f} s")


async def load(dialogues, alone, clients, seconds, pid):
    counts, memory = {"replies": 0, "errors": 0, "different": 0}, []

    async def client(session, number):
        for dialogue in itertools.cycle(dialogues[number::clients]):
            if time.perf_counter() > start + seconds:
                return
            async with session.post(URL, json={"instances": [dialogue]}) as answer:
                if answer.ok:
                    reply = (await answer.json())["predictions"][0]["reply"]
                    counts["replies"] += 1
                    counts["different"] += reply != alone.setdefault(dialogue, reply)
                else:
                    counts["errors"] += 1

    async def watch():
        for _ in range(5):
            await asyncio.sleep(seconds / 5)
            memory.append(megabytes(pid))

    async with aiohttp.ClientSession() as session:
        await post(session, "", ["Hi"])
        start = time.perf_counter()
        await asyncio.gather(watch(), *(client(session, number) for number in range(clients)))
    rate = round(counts["replies"] / (time.perf_counter() - start), 2)
    print(json.dumps({"clients": clients, "per_second": rate, **counts, "megabytes": memory}))


@contextlib.contextmanager
def serving(export_dir):
    flags = [f"--export_dir={export_dir}", "--model_name=bench", f"--port={PORT}"]
    started, command = time.perf_counter(), [sys.executable, "-m", "seq2seq_ctx", "serve", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            print(f"serve listens after {time.perf_counter() - started:.1f} s", flush=True)
            yield server.pid
        finally:
            server.terminate()


def under_load(export_dir, dialogues):
    alone = {}
    with serving(export_dir) as pid:
        asyncio.run(load(dialogues, alone, 1, 20, pid))
        asyncio.run(load(list(alone) * 16, alone, 16, 30, pid))


def main(export_dir, manual_dir=None, *parts):
    if "load" in parts or not parts:
        under_load(export_dir, ["\n".join(turns) for turns in openings(manual_dir, 1024)])
    if "worst" in parts or not parts:
        requests = worst_requests()
        for name, request in requests.items():
            with serving(export_dir) as pid:
                asyncio.run(endure(name, request, pid))
        with serving(export_dir):
            asyncio.run(abandon(next(iter(requests.values()))))


if __name__ == "__main__":
    main(*sys.argv[1:])
