import asyncio
import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from conftest import free_port
from servers import serving

from seq2seq_ctx.corpora.demo import read_demo
from seq2seq_ctx.serving import batcher
from seq2seq_ctx.serving.protocol import RestError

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


def test_waiting_requests_share_a_batch_and_a_full_queue_refuses(monkeypatch):
    monkeypatch.setattr(batcher, "MAX_WAITING_ROWS", 4)
    monkeypatch.setattr(batcher, "WORKERS", 1)
    calls = []

    def echo(signature, inputs):
        calls.append((signature, inputs["x"]))
        return inputs

    async def burst():
        model = batcher.Batcher(echo)
        requests = [("a", [1]), ("b", [2]), ("a", [3, 4]), ("a", [5])]
        waiting = (model.predict(name, {"x": rows}) for name, rows in requests)
        return await asyncio.gather(*waiting, return_exceptions=True)

    *answers, refused = asyncio.run(burst())
    assert answers == [{"x": [1]}, {"x": [2]}, {"x": [3, 4]}]
    assert calls == [("a", [1, 3, 4]), ("b", [2])]
    assert isinstance(refused, RestError)
    assert refused.status == 503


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
