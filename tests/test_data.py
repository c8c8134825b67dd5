import collections
import dataclasses
import hashlib
import http.server
import threading

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from conftest import free_port, tiny_config
from corpus_files import cornell_files, write_archives, write_folder, write_zip

from seq2seq_ctx.corpora import chat
from seq2seq_ctx.corpora.dialogue import Dialogue
from seq2seq_ctx.data import corpus, pipeline
from seq2seq_ctx.data.batching import Position
from seq2seq_ctx.data.builders import CasualChat, CornellMovieDialogs, SwitchboardActs
from seq2seq_ctx.data.dialogues import Conversations, Dialogues
from seq2seq_ctx.data.layout import Layout
from seq2seq_ctx.data.vectors import VectorCache
from seq2seq_ctx.errors import DataError
from seq2seq_ctx.examples import FIRST_WORD
from seq2seq_ctx.text.featurizer import Featurizer
from seq2seq_ctx.text.vocabulary import Vocabulary, Word

FILMS = [(1, [b"One.", b"Two."]), (10, [b"Dev.", b"Yes."]), (20, [b"Test.", b"No."])]


def training_turns(tmp_path, manual_dir):
    config = tiny_config(data_dir=tmp_path / "cache", manual_dir=manual_dir)
    return corpus.load(config, "cornell")["train"].turns.to_list()


def test_own_copy_is_read_packed_or_unpacked_and_an_edit_is_seen(tmp_path):
    write_zip(tmp_path / "zip" / "cornell_movie_dialogs_corpus.zip", cornell_files(FILMS))
    assert training_turns(tmp_path, tmp_path / "zip") == [[b"One.", b"Two."]]
    for word in (b"Three.", b"Seven."):
        write_folder(tmp_path / "open", cornell_files([(1, [b"One.", word]), *FILMS[1:]]))
        assert training_turns(tmp_path, tmp_path / "open") == [[b"One.", word]]


def test_builders_are_ordinary_tfds_datasets_with_the_official_checksums(tmp_path):
    builder = SwitchboardActs(data_dir=tmp_path / "cache", manual_dir=write_archives(tmp_path))
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    (call,) = builder.as_dataset(split="test")
    assert len(call["turns"]) == len(call["acts"]) > 1
    assert builder.url_infos[builder.URL].checksum.startswith("0a08b8dd3992")
    assert CornellMovieDialogs.url_infos[CornellMovieDialogs.URL].size == 9916637
    assert set(chat.FILES.values()) <= set(CasualChat.url_infos)


def test_missing_data_gives_one_quick_message(tmp_path, monkeypatch):
    base = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setattr(SwitchboardActs, "URL", f"{base}/swda.zip")
    monkeypatch.setattr(CornellMovieDialogs, "URL", f"{base}/films.zip")
    with pytest.raises(DataError) as raised:
        corpus.prepare(
            tiny_config(data_dir=tmp_path, manual_dir=tmp_path / "here"), ["swda", "cornell"]
        )
    for expected in (
        f"{base}/swda.zip",
        f"{base}/films.zip",
        str(tmp_path / "here"),
        "--manual_dir",
    ):
        assert expected in str(raised.value)


@pytest.mark.parametrize("intact", [True, False])
def test_download_is_used_only_if_its_checksum_holds(tmp_path, monkeypatch, intact):
    content = write_zip(tmp_path / "site" / "films.zip", cornell_files(FILMS)).read_bytes()

    def handler(*arguments):
        return http.server.SimpleHTTPRequestHandler(*arguments, directory=tmp_path / "site")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/films.zip"
        digest = hashlib.sha256(content if intact else b"other").hexdigest()
        info = tfds.download.checksums.UrlInfo(
            tfds.core.utils.Size(len(content)), digest, "films.zip"
        )
        monkeypatch.setattr(CornellMovieDialogs, "URL", url)
        monkeypatch.setattr(CornellMovieDialogs, "url_infos", {url: info})
        if intact:
            assert training_turns(tmp_path, None) == [[b"One.", b"Two."]]
        else:
            with pytest.raises(DataError, match="failed its checksum"):
                training_turns(tmp_path, None)
        server.shutdown()


@pytest.fixture
def numbered(monkeypatch, tmp_path):
    """60 conversations in 3 chunks. Turn t of conversation c repeats the word numbered 10c + t."""
    monkeypatch.setattr(pipeline, "_CHUNK_CONVERSATIONS", 20)
    turns = [[f"w{10 * c + t} " * (1 + (c + t) % 9) for t in range(1 + c % 7)] for c in range(60)]
    vocabulary = Vocabulary([Word(f"w{number}", 1) for number in range(600)])

    def one_hot(texts):
        return np.eye(600, dtype=np.float32)[[int(text.split()[0][1:]) for text in texts]]

    def batcher(params=None, buckets=(), shuffle=True, **flags):
        config = tiny_config(
            {"source.blank_share": 0} | (params or {}), **{"batch_tokens": 40} | flags
        )
        config = dataclasses.replace(config, buckets=buckets)
        featurizer = Featurizer(config.params, vocabulary, vocabulary)
        split = Dialogues.in_memory(Conversations.of([Dialogue("", each, []) for each in turns]))
        cache = VectorCache(one_hot, 600, split.size, tmp_path)
        return pipeline.reply_batcher(split, featurizer, cache, config, shuffle)

    return batcher


def reply_numbers(examples):
    return (examples.replies.ids[:, 0].numpy() - FIRST_WORD).tolist()


EVERY_REPLY = [10 * c + t for c in range(60) for t in range(1, 1 + c % 7)]


def test_no_pair_or_window_crosses_a_conversation(numbered):
    seen = []
    batches = numbered({"source.join_window": True, "source.max_seq_len": 99}).once()
    for examples in batches.repeat(2):  # the second time, the vectors come from the cache
        seen += reply_numbers(examples)
        (ids, _), contexts, *_ = examples.prompts
        for reply, source, context in zip(
            reply_numbers(examples), ids.numpy(), contexts, strict=True
        ):
            window = list(range(max(reply - 4, reply // 10 * 10), reply))
            assert sorted(set(source[source >= FIRST_WORD] - FIRST_WORD)) == window
            assert np.flatnonzero(context).tolist() == window
    assert sorted(seen) == sorted(EVERY_REPLY * 2)


def test_each_epoch_holds_every_example_once_in_a_new_order(numbered):
    epochs = collections.defaultdict(list)
    for batch in numbered().endless(0, Position()).take_while(lambda batch: batch.epochs <= 2):
        epochs[np.ceil(batch.epochs)] += reply_numbers(batch.examples)
    assert sorted(epochs[1]) == sorted(epochs[2]) == EVERY_REPLY
    assert epochs[1] != epochs[2]


def test_without_shuffling_each_epoch_is_in_reading_order(numbered):
    stream = numbered(shuffle=False).endless(0, Position()).take_while(lambda b: b.epochs <= 2)
    assert [n for batch in stream for n in reply_numbers(batch.examples)] == EVERY_REPLY * 2


def test_batch_size_counts_replies(numbered):
    batches = numbered(batch_size=8).endless(0, Position()).take(30)
    assert {len(reply_numbers(batch.examples)) for batch in batches} <= {7, 8}


def test_no_batch_crosses_a_bucket(numbered):
    batcher = numbered(batch_size=8, buckets=(4, 7))
    for batch in batcher.endless(0, Position()).take(30):
        assert len({(n >= 4, n >= 7) for n in batch.examples.prompts.source.lengths.numpy()}) == 1


def test_workers_see_disjoint_shares_of_each_batch_in_a_few_shapes(numbered):
    batcher = numbered()
    layouts = [Layout(), *(Layout(2, range(n, n + 1), fixed_shapes=True) for n in (0, 1))]
    streams, shapes = [batcher.endless(0, Position(), layout).take(40) for layout in layouts], set()
    for whole, *shares in zip(*streams, strict=True):
        rows = [
            tuple(ids[:length])
            for replies in (batch.examples.replies for batch in (whole, *shares))
            for ids, length in zip(*(tensor.numpy() for tensor in replies), strict=True)
            if length
        ]
        assert sorted(rows[: len(rows) // 2]) == sorted(rows[len(rows) // 2 :])
        shapes |= {str([x.shape for x in tf.nest.flatten(share.examples)]) for share in shares}
    assert len(shapes) == 1
