"""Times each reader on the same DailyDialog conversations, few and many, written in its format.

Usage: readers.py MANUAL_DIR. Each line gives the turns read, so a misreading shows too.
"""

import csv
import gzip
import io
import json
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.parquet
import yaml
from timing import daily_conversations

from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.corpora.own import read_and_report

SIZES = 100, 5000  # conversations


def messages(talks):
    """Each conversation has a day of its own."""
    return [
        {"conversation": day, "speaker": ("Ann", "Bob")[n % 2], "text": text}
        | {"time": 1_000_000_000 + 86_400 * day + 60 * n}
        for day, turns in enumerate(talks)
        for n, text in enumerate(turns)
    ]


def table(rows):
    writer = csv.DictWriter(file := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def paragraphs(talks, line):
    return "\n\n".join("\n".join(line(n, x) for n, x in enumerate(turns)) for turns in talks)


def cues(rows, mark):
    def clock(n):
        return f"{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}{mark}000"

    return "".join(
        f"{n + 1}\n{clock(n)} --> {clock(n + 1)}\n{x['text']}\n\n" for n, x in enumerate(rows)
    )


def chatgpt(turns):
    def node(n, text):
        said = {"author": {"role": ("user", "assistant")[n % 2]}, "content": {"parts": [text]}}
        return {"parent": str(n - 1) if n else None, "message": said}

    nodes = {str(n): node(n, text) for n, text in enumerate(turns)}
    return {"mapping": nodes, "current_node": str(len(turns) - 1)}


def apps(number, row):
    """One message, as each app exports it."""
    _, who, text, seconds = row.values()
    when = datetime.fromtimestamp(seconds, UTC)
    dated = {"id": number, "date": when.isoformat(), "timestamp": when.isoformat()}
    return {
        "slack": {"type": "message", "user": who, "text": text, "ts": f"{seconds}.0"},
        "telegram": dated | {"type": "message", "from": who, "text": text},
        "discord": dated | {"type": "Default", "author": {"name": who}, "content": text},
        "messenger": {"sender_name": who, "timestamp_ms": 1000 * seconds, "content": text},
        "whatsapp": f"{when:%m/%d/%y, %H:%M} - {who}: {text}\n",
    }


def files(talks):
    rows = messages(talks)
    exported = [apps(n, row) for n, row in enumerate(rows)]
    lines = "".join(json.dumps({"turns": turns}) + "\n" for turns in talks)
    pairs = [turns[n : n + 2] for turns in talks for n in range(0, len(turns) - 1, 2)]
    sentences = "".join(f"<s>{escape(row['text'])}</s>" for row in rows)
    return {
        "messages.csv": table(rows),
        "pairs.csv": table([{"prompt": prompt, "reply": reply} for prompt, reply in pairs]),
        "messages.parquet": parquet(rows),
        "turns.jsonl": lines,
        "turns.jsonl.gz": gzip.compress(lines.encode()),
        "chatterbot.yml": yaml.dump({"conversations": talks}, Dumper=yaml.CSafeDumper),
        "chatgpt.json": json.dumps(list(map(chatgpt, talks))),
        **{
            f"{app}.json": json.dumps({"messages": [each[app] for each in exported]})
            for app in ("slack", "telegram", "discord", "messenger")
        },
        "whatsapp.txt": "".join(each["whatsapp"] for each in exported),
        "named.txt": paragraphs(talks, lambda n, text: f"{('Ann', 'Bob')[n % 2]}: {text}"),
        "plain.txt": paragraphs(talks, lambda _, text: text),
        "parlai.txt": "".join(f"text:{a}\tlabels:{b}\tepisode_done:True\n" for a, b in pairs),
        "film.srt": cues(rows, ","),
        "film.vtt": "WEBVTT\n\n" + cues(rows, "."),
        "film.xml": f"<document>{sentences}</document>",
    }


def main(manual_dir, folder):
    talks = daily_conversations(manual_dir)
    for size in SIZES:
        print(f"{size:,} conversations, {sum(map(len, talks[:size])):,} turns")
        for name, content in files(talks[:size]).items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
            start = time.perf_counter()
            found = read_and_report(str(folder / name), ReadOptions())
            taken, turns = time.perf_counter() - start, sum(len(each.turns) for each in found)
            print(f"  {name}: {turns:,} turns in {taken:.2f} s, {turns / taken:,.0f} a second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
