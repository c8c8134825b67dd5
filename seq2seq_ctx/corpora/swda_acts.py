"""From Switchboard's several hundred raw tags to the paper's ten acts."""

import re

CONTINUATION = "+"

_TAGS_BY_ACT = {
    "default": {
        "accept": "aa aap am ny na",
        "non-opinionated": "sd no",
        "backchannel": "b bk ba fe bh",
        "opinionated": "sv fx h",
        "question": "qy qr qw qy^d qw^d qo qh qrr ^g br",
        "summarize": "b^m ^2 bf",
        "reject": "ar arp nd nn ng",
        "conventional": "fc fp fa ft fw bd",
        "non-verbal": "x",
        "other": 'ad oo co cc ^q ^h t1 t3 fo o " by bc % +',
    },
    # The paper's authors call "No." a statement, a command a question, and the second half of
    # an interrupted sentence a backchannel. Their mapping is here to reproduce their figures.
    "paper": {
        "accept": "aa bk na aap am ba fe ny ng",
        "non-opinionated": "sd nn",
        "backchannel": "b % + bd",
        "opinionated": "sv fx h",
        "question": "qy qr qw qy^d bh ad qo qh ^g qw^d",
        "summarize": "b^m ^2 bf",
        "reject": "ar ^h br arp nd",
        "conventional": "fc no fp qrr t3 oo co cc t1 fa ft",
        "non-verbal": "x",
        "other": 'fo o fw " by bc ^q',
    },
}

ACT_BY_TAG = {
    mapping: {tag: act for act, tags in table.items() for tag in tags.split()}
    for mapping, table in _TAGS_BY_ACT.items()
}


def base_tag(raw_tag: str) -> str:
    """Keeps the first of several tags, less the modifiers that the usual 43 classes ignore."""
    tag = re.split(r"[,;]", raw_tag)[0].strip()
    if tag in ("qy^d", "qw^d", "b^m"):
        return tag
    expanded_answer = {"nn^e": "ng", "ny^e": "na"}
    return expanded_answer.get(tag) or re.sub(r"(?<=.)\^.*|[()@*]", "", tag)
