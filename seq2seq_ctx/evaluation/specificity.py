"""A small score of how specific a sentence is, from 0 to 1.

It is a logistic regression over the sentence's different words, so repeating them adds nothing.
benchmarks/fit_specificity.py fitted the coefficients on news sentences with human labels.
"""

import functools
import json
import math
import re
from importlib import resources

_FUNCTION_WORDS = frozenset(
    """a about after all also an and any are as at be because been before being but by can could d
    did do does don for from had has have he her here him his how i if in into is it its just ll m
    me more most much my n no not of on one only or other our out over re s she should so some such
    t than that the their them then there these they this those to too up us ve very was we were
    what when where which while who why will with would you your""".split()  # noqa: SIM905
)


def features(sentence: str) -> dict[str, float]:
    first_forms: dict[str, str] = {}
    for word in re.findall(r"[^\W_]+", sentence):
        first_forms.setdefault(word.lower(), word)
    content = [word for word in first_forms if word not in _FUNCTION_WORDS]
    inner = list(first_forms.values())[1:]
    counts = {
        "words": len(first_forms),
        "content_letters": sum(map(len, content)),
        "numbers": sum(word[0].isdigit() for word in content),
        "names": sum(word[0].isupper() and word.lower() in content for word in inner),
    }
    return {"bias": 1.0} | {name: math.log1p(count) for name, count in counts.items()}


def specificity(sentence: str) -> float:
    weights = _coefficients()
    logit = sum(weights[name] * value for name, value in features(sentence).items())
    return 1 / (1 + math.exp(-logit))


@functools.cache
def _coefficients() -> dict[str, float]:
    return json.loads((resources.files(__package__) / "specificity.json").read_bytes())
