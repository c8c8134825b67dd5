import asyncio
import base64
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import requests
from aiohttp import web
from conftest import ROOT, free_port
from servers import serving

from seq2seq_ctx.corpora.demo import read_demo
from seq2seq_ctx.inference.batches import Load
from seq2seq_ctx.serving import protocol, scheduler
from seq2seq_ctx.serving.protocol import RestError
from seq2seq_ctx.serving.server import OPTIONS, make_app

PREDICT = "/v1/models/demo:predict"


def test_rows_columns_and_base64_all_give_the_models_reply(server, bot):
    live = bot.reply(["Hi.", "Café?"])
    row = {"reply": live.text, "act": live.act, "score": pytest.approx(live.score, abs=1e-4)}
    text = "Hi.\nCafé?"
    for value in (text, {"dialogue": text}, {"b64": base64.b64encode(text.encode()).decode()}):
        assert requests.post(server + PREDICT, json={"instances": [value]}).json() == {
            "predictions": [row]
        }
    for value in ([text], {"dialogue": [text], "ignored": 1}):
        answer = requests.post(
            server + "/v1/models/demo/versions/1:predict", json={"inputs": value}
        )
        assert answer.json() == {"outputs": {key: [value] for key, value in row.items()}}


def test_named_signature(server, bot):
    body = {"signature_name": "score", "instances": [{"dialogue": "Hi.", "reply": "Hello!"}]}
    (row,) = requests.post(server + PREDICT, json=body).json()["predictions"]
    assert row == {"score": pytest.approx(bot.score(["Hi."], "Hello!"), abs=1e-4), "tokens": 3}


def test_status_and_metadata(server):
    healthy = {"error_code": "OK", "error_message": ""}
    assert requests.get(server + "/v1/models/demo").json() == {
        "model_version_status": [{"version": "1", "state": "AVAILABLE", "status": healthy}]
    }
    metadata = requests.get(server + "/v1/models/demo/metadata").json()
    assert metadata["model_spec"] == {"name": "demo", "signature_name": "", "version": "1"}
    default = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert default["inputs"]["dialogue"]["dtype"] == "DT_STRING"
    assert default["inputs"]["dialogue"]["tensor_shape"]["dim"] == [{"size": "-1", "name": ""}]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/v1/models/other:predict", '{"instances": ["a"]}', 404, "Latest(other)"),
        ("/v1/models/demo/versions/2:predict", '{"instances": ["a"]}', 404, "Specific(demo, 2)"),
        ("/v1/models/demo:guess", "{}", 400, "Malformed request"),
        (PREDICT, "{", 400, "JSON Parse error"),
        (PREDICT, "[" * 100_000, 400, "JSON Parse error"),
        (PREDICT, "{}", 400, "Missing 'inputs' or 'instances'"),
        (PREDICT, '{"instances": ["a"], "inputs": ["a"]}', 400, "only one"),
        (PREDICT, '{"instances": []}', 400, "No values"),
        (PREDICT, '{"instances": [1]}', 400, "expected type: string"),
        (PREDICT, '{"instances": [["a", "b"]]}', 400, "expected type: string"),
        (PREDICT, '{"instances": [{"b64": "!"}]}', 400, "base64"),
        (PREDICT, '{"instances": [{"dialogue": "a", "extra": 1}]}', 400, "element: 0"),
        (PREDICT, '{"signature_name": "x", "instances": ["a"]}', 400, '"x" not found'),
        (
            PREDICT,
            '{"signature_name": "score", "inputs": {"dialogue": ["a"]}}',
            400,
            "input: reply",
        ),
        (PREDICT, '{"instances": [' + '"a",' * 256 + '"a"]}', 400, "257 rows"),
        (PREDICT, '{"instances": ["' + "a\\n" * 1000 + '"]}', 400, "1001 turns"),
        (PREDICT, '{"instances": ["' + "\\ufdfa" * 60_000 + '"]}', 400, "to 1080000 characters"),
        (PREDICT, " " * (2**20 + 1), 413, "the limit is 1048576"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_request_gets_a_json_error(server, path, body, status, message):
    answer = requests.post(server + path, data=body)
    assert answer.status_code == status
    assert message in answer.json()["error"]


def test_concurrent_clients_each_get_their_own_replies(server, bot):
    dialogues = [dialogue.turns[:3] for dialogue in list(read_demo())[:48]]

    def ask(turns):
        answer = requests.post(server + PREDICT, json={"instances": ["\n".join(turns)]})
        return answer.json()["predictions"][0]["reply"]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, dialogues)) == [
            reply.text for reply in bot.reply_batch(dialogues)
        ]


@pytest.fixture
def echo(monkeypatch):
    """A one-worker scheduler whose model answers with its input, and the batches that it ran."""
    monkeypatch.setattr(scheduler, "WORKERS", 1)
    calls = []

    def run(signature, inputs):
        calls.append((signature, inputs["text"]))
        return {"text": np.array(inputs["text"], object)}

    async def predict(signature, *texts):
        rows = await model.predict(signature, {"text": list(texts)})
        return [row["text"].item() for row in rows]

    model = scheduler.Scheduler(run, Load(8))
    return predict, calls


def together(*requests):
    async def gathered():
        return await asyncio.gather(*requests, return_exceptions=True)

    return asyncio.run(gathered())


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(echo, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_WAITING_ROWS", 4)
    ask, calls = echo
    *answers, refused = together(
        ask("a", b"1"), ask("b", b"2"), ask("a", b"3", b"4"), ask("a", b"5")
    )
    assert answers == [[b"1"], [b"2"], [b"3", b"4"]]
    assert calls == [("a", [b"1", b"3", b"4"]), ("b", [b"2"])]
    assert isinstance(refused, RestError)
    assert refused.status == 503


def test_large_request_is_cut_up_and_takes_turns_with_the_others(echo):
    ask, calls = echo
    large = [bytes([letter]) * (60_000 - letter) for letter in b"abcdef"]
    assert together(ask("a", *large), ask("b", b"Hi")) == [large, [b"Hi"]]
    assert [(name, len(rows)) for name, rows in calls] == [("a", 2), ("b", 1), ("a", 2), ("a", 2)]


def test_work_is_dropped_when_its_client_hangs_up():
    """The model holds each batch until the test lets it go."""
    gate, begun, port = threading.Semaphore(0), [], free_port()

    def run(signature, inputs):
        begun.append(signature)
        assert signature == "small" or gate.acquire(timeout=60)
        return {"text": np.array(inputs["text"], object)}

    async def visit():
        model, dropped = scheduler.Scheduler(run, Load(8)), asyncio.Event()

        async def routes(request):
            try:
                await model.predict("large", {"text": [b"a"] * 256})
            finally:
                dropped.set()

        runner = web.AppRunner(make_app(routes, "demo", "default"), **OPTIONS)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        _, client = await asyncio.open_connection("127.0.0.1", port)
        client.write(b"POST /v1/x HTTP/1.1\r\nHost: localhost\r\n\r\n")
        while not begun:
            await asyncio.sleep(0.01)
        client.close()
        await asyncio.wait_for(dropped.wait(), 30)
        gate.release(8)
        await model.predict("small", {"text": [b"Hi"]})
        await runner.cleanup()

    asyncio.run(visit())
    assert begun == ["large", "small"]


def test_request_of_many_batches_gets_one_rectangular_answer(server, bot):
    dialogues = [["Hello!"] * (1 + 37 * row % 200) for row in range(40)]
    body = {"signature_name": "tag_turns", "inputs": ["\n".join(turns) for turns in dialogues]}
    answer = requests.post(server + PREDICT, json=body)
    assert answer.headers["X-Content-Type-Options"] == "nosniff"
    outputs, widest = answer.json()["outputs"], max(map(len, dialogues))
    assert np.shape(outputs["probabilities"]) == (40, widest, 10)
    act = bot.tag("Hello!")[0].act
    assert outputs["act"] == [[act] * len(d) + [""] * (widest - len(d)) for d in dialogues]


def test_documented_batching_config_takes_every_request_that_this_server_does():
    text = (ROOT / "docs" / "serving.md").read_text("utf-8")
    assert int(re.search(r"^max_batch_size { value: (\d+) }", text, re.M)[1]) == protocol.MAX_ROWS


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9", "Origin": "http://[::1]:9"}, 200),
        ({"Host": "Bot.example", "Origin": "https://bot.example"}, 200),
        ({"Origin": "https://bot.example"}, 200),
        ({"Host": "other.example:9", "Origin": "http://other.example:9"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "[oops"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_host_or_origin_is_refused(server, headers, status):
    answer = requests.post(server + PREDICT, json={"instances": ["Hi."]}, headers=headers)
    assert answer.status_code == requests.get(server, headers=headers).status_code == status
    assert ("--allow_host" in answer.json().get("error", "")) == (status == 403)


def test_faulty_clients_leave_no_traceback(server, tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        serving("--backend", f"{server}/v1/models/demo", stderr=log) as front,
    ):
        answer = requests.post(front + PREDICT, data="{}", headers={"Content-Encoding": "gzip"})
        assert (answer.status_code, "gzip" in answer.json()["error"]) == (400, True)
        opening = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\n"
        for rest in (
            "Content-Length: 99\r\n\r\n{",
            "Content-Encoding: br\r\nContent-Length: 1\r\n\r\n{",
            "\0\r\n\r\n",
        ):
            with socket.create_connection(("127.0.0.1", int(front.rpartition(":")[2]))) as client:
                client.sendall((opening + rest).encode())
        assert requests.post(front + PREDICT, json={"instances": ["Hi."]}).ok
    lines = (tmp_path / "log").read_text().splitlines()
    assert lines
    assert all(line.startswith("The request could not be read") for line in lines)


def test_backend_mode_forwards_one_models_answers_and_errors(server):
    with serving("--backend", server, "--model_name", "demo") as front:
        assert requests.get(front + "/settings.json").json()["route"] + ":predict" == PREDICT[1:]
        for body in ({"instances": ["Hello!"]}, {}):
            direct, forwarded = (
                requests.post(base + PREDICT, json=body) for base in (server, front)
            )
            assert (forwarded.status_code, forwarded.json()) == (direct.status_code, direct.json())
        assert requests.get(front + "/v1/models/other").status_code == 404


def test_dead_backend_is_reported():
    with serving("--backend", f"http://127.0.0.1:{free_port()}/v1/models/demo") as front:
        assert requests.post(front + PREDICT, json={}).status_code == 502
