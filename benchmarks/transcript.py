"""Plays ten conversations of ten turns, and counts what a model recalls and what it repeats.

Usage: transcript.py MODEL_DIR. The prompts are model-written. Each conversation gives a fact in its
second prompt and asks for it in its seventh. Read the transcripts too: a reply may hold the word
and still be wrong about whose it is.
"""

import re
import sys

import seq2seq_ctx

FACTS = [
    ("My name is Zanele.", "Do you remember my name?", "Zanele"),
    ("You can call me Tomas.", "What's my name?", "Tomas"),
    ("I have a dog named Biscuit.", "What is my dog's name?", "Biscuit"),
    ("I just moved to Denver.", "Which city did I move to?", "Denver"),
    ("I'm a nurse.", "Do you remember what I do for work?", "nurse"),
    ("My sister is called Priya.", "What was my sister's name again?", "Priya"),
    ("I've been learning the violin.", "Which instrument am I learning?", "violin"),
    ("My favorite food is sushi.", "What did I say my favorite food was?", "sushi"),
    ("I'm going to Japan next month.", "Where am I going next month?", "Japan"),
    ("I turned 34 yesterday.", "How old am I?", "34"),
]
SMALL_TALK = [
    "It has been raining all week here.",
    "Have you seen any good movies lately?",
    "I didn't sleep well last night.",
    "What do you do at the weekend?",
    "I should get more exercise.",
    "Do you drink coffee?",
    "I lost my keys this morning.",
    "What kind of music do you like?",
    "I'm thinking of painting my kitchen.",
    "Do you read much?",
    "My train was late again.",
]


def main(model_dir):
    bot = seq2seq_ctx.load(model_dir)
    from seq2seq_ctx.evaluation.experiment import play

    scripts = []
    for number, (fact, question, _) in enumerate(FACTS):
        talk = (SMALL_TALK * 2)[number : number + 7]
        scripts.append(["Hi!", fact, *talk[:4], question, *talk[4:]])
    recalled = repeats = 0
    for turns, (*_, word) in zip(play(bot, scripts, "default"), FACTS, strict=True):
        replies = [reply.lower() for reply in turns[1::2]]
        questions = [x.strip() for reply in replies for x in re.findall(r"[^.!?]+\?", reply)]
        recalled += word.lower() in replies[6]
        repeats += sum(len(said) - len(set(said)) for said in (replies, questions))
        print(*(f"{('you', 'bot')[n % 2]}: {turn}" for n, turn in enumerate(turns)), "", sep="\n")
    print(f"Recalled in {recalled} of {len(FACTS)}; {repeats} repeated replies or questions.")


if __name__ == "__main__":
    main(*sys.argv[1:])
