"""Measures the detection of personal data on public sentences. `--full` adds stock Presidio.

A label counts as found, and a detection as right, when they overlap and have the same type. The
rules were developed on the even templates, so the minimums apply to the odd ones alone as well as
to the whole set. `--names-model DIR` finds names with that spaCy model too.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

import pytest

from sayso.privacy.detection.detector import Detector
from sayso.privacy.detection.spans import Span
from tests.public_data.jsonl import Json, read_jsonl

pytestmark = [pytest.mark.data, pytest.mark.timeout(600)]

MIN_RECALL = {
    "CREDIT_CARD": 0.95,
    "EMAIL_ADDRESS": 0.95,
    "IBAN_CODE": 0.95,
    "US_SSN": 0.95,
    "IP_ADDRESS": 0.95,
    "PHONE_NUMBER": 0.85,
    "STREET_ADDRESS": 0.7,
    "PERSON": 0.7,
}
MIN_PRECISION = 0.9
MIN_PRECISION_OF_NAMES = 0.8
"""The sentences name firms and streets after people, and a match there counts as wrong."""
MIN_RECALL_OF_OTHER_PHONES = 0.8
MAX_SHARE_TOUCHED = 0.01

Detect = Callable[[str], list[Span]]


@dataclass
class DetectionScore:
    labels: int = 0
    found: int = 0
    detections: int = 0
    right: int = 0

    def meets(self, recall: float, precision: float = MIN_PRECISION) -> bool:
        return self.found >= recall * self.labels > 0 and self.right >= precision * self.detections

    def __str__(self) -> str:
        return f"{share(self.found, self.labels):>7}{share(self.right, self.detections):>11}"


def share(part: int, whole: int) -> str:
    return f"{part / whole:.3f}" if whole else "-"


def overlaps(span: Span, others: list[Span]) -> bool:
    return any(span.start < other.end and other.start < span.end for other in others)


def score(detect: Detect, sentences: list[Json], types: list[str]) -> dict[str, DetectionScore]:
    scores = {kind: DetectionScore() for kind in types}
    for sentence in sentences:
        detected = detect(sentence["text"])
        for kind, total in scores.items():
            labels = [Span(**label) for label in sentence["spans"] if label["type"] == kind]
            spans = [span for span in detected if span.type == kind]
            total.labels += len(labels)
            total.found += sum(overlaps(label, spans) for label in labels)
            total.detections += len(spans)
            total.right += sum(overlaps(span, labels) for span in spans)
    return scores


def stock_presidio() -> Detect:
    """Its default recognizers, with no language model, for the types that we compare."""
    os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""  # or it would go to the network
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import NoOpNlpEngine

    engine = AnalyzerEngine(
        nlp_engine=NoOpNlpEngine(models=[{"lang_code": "en", "model_name": "no_op"}])
    )
    entities = sorted(MIN_RECALL.keys() & set(engine.get_supported_entities()))
    return lambda text: [
        Span(found.start, found.end, found.entity_type)
        for found in engine.analyze(text, language="en", entities=entities)
    ]


def phone_sentences() -> list[Json]:
    rows = []
    for line in Path(__file__).with_name("phone_sentences.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            parts = re.split("[«»]", line)
            ends = list(accumulate(map(len, parts)))
            spans = [
                {"start": start, "end": end, "type": "PHONE_NUMBER"}
                for start, end in zip(ends[::2], ends[1::2], strict=False)
            ]
            rows.append({"text": "".join(parts), "spans": spans})
    return rows


@pytest.fixture(scope="module")
def detectors(pytestconfig, full) -> dict[str, Detect]:
    ours = {"Sayso": cache(Detector(pytestconfig.getoption("names_model")).detect)}
    return ours | ({"stock": cache(stock_presidio())} if full else {})


def report(
    detectors: dict[str, Detect], sentences: list[Json], types: list[str]
) -> dict[str, DetectionScore]:
    """Prints every detector's scores, and returns Sayso's."""
    scores = {name: score(detect, sentences, types) for name, detect in detectors.items()}
    print(f"\n{'':16}labels", *(f"{name}: recall  precision" for name in scores), sep="  ")
    for kind in types:
        cells = (f"{'':6}{each[kind]}" for each in scores.values())
        print(f"{kind:16}{scores['Sayso'][kind].labels:6}", *cells, sep="  ")
    return scores["Sayso"]


def test_each_type_meets_its_recall_and_precision(data, detectors):
    sentences, too_low = read_jsonl(data / "presidio-pii/sentences.jsonl"), []
    for title, parities in (("Even", {0}), ("Odd", {1}), ("All", {0, 1})):
        print(f"\n{title} templates", end="")
        chosen = [row for row in sentences if row["template_id"] % 2 in parities]
        for kind, scored in report(detectors, chosen, list(MIN_RECALL)).items():
            precision = MIN_PRECISION_OF_NAMES if kind == "PERSON" else MIN_PRECISION
            if 1 in parities and not scored.meets(MIN_RECALL[kind], precision):
                too_low.append((title, kind))
    assert too_low == []


def test_phones_are_found_in_sentences_that_the_rules_were_not_developed_on(detectors):
    [phones] = report(detectors, phone_sentences(), ["PHONE_NUMBER"]).values()
    assert phones.meets(MIN_RECALL_OF_OTHER_PHONES)


def test_few_shopping_requests_have_a_detection(data, detectors):
    requests = [row["text"] for row in read_jsonl(data / "webshop/instructions.jsonl")]
    touched = {name: sum(map(bool, map(detect, requests))) for name, detect in detectors.items()}
    for name, count in touched.items():
        print(f"{name} touches {count} of {len(requests)} requests ({count / len(requests):.2%})")
    assert touched["Sayso"] < MAX_SHARE_TOUCHED * len(requests)
