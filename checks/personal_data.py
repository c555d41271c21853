"""Measure the detection of personal data on public sentences, beside stock Presidio.

Usage: python checks/personal_data.py DATA_DIR [--names-model DIR]

DATA_DIR holds presidio-pii/sentences.jsonl and webshop/instructions.jsonl. A label counts as found,
and a detection as right, when they overlap and have the same type. The rules were developed on the
even templates, so the odd ones are shown apart. The targets apply to the whole set and to the odd
ones alone. Phones are also measured on phone_sentences.txt, beside this file.
"""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from sayso.privacy.detection.detector import Detector
from sayso.privacy.detection.spans import Span

LEAST_RECALL = {
    "CREDIT_CARD": 0.95,
    "EMAIL_ADDRESS": 0.95,
    "IBAN_CODE": 0.95,
    "US_SSN": 0.95,
    "IP_ADDRESS": 0.95,
    "PHONE_NUMBER": 0.85,
    "STREET_ADDRESS": 0.7,
    "PERSON": 0.7,
}
LEAST_PRECISION = 0.9
LEAST_PRECISION_OF_NAMES = 0.8
"""The sentences name firms and streets after people, and a match there counts as wrong."""
LEAST_RECALL_OF_OTHER_PHONES = 0.8
MOST_TOUCHED = 0.01

Detect = Callable[[str], list[Span]]
Row = dict[str, Any]


@dataclass
class Score:
    labels: int = 0
    found: int = 0
    detections: int = 0
    right: int = 0

    def meets(self, recall: float, precision: float = LEAST_PRECISION) -> bool:
        return self.found >= recall * self.labels > 0 and self.right >= precision * self.detections

    def __str__(self) -> str:
        return f"{share(self.found, self.labels):>7}{share(self.right, self.detections):>11}"


def share(part: int, whole: int) -> str:
    return f"{part / whole:.3f}" if whole else "-"


def overlaps(span: Span, others: list[Span]) -> bool:
    return any(span.start < other.end and other.start < span.end for other in others)


def score(detect: Detect, sentences: list[Row], types: list[str]) -> dict[str, Score]:
    scores = {kind: Score() for kind in types}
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
    entities = sorted(LEAST_RECALL.keys() & set(engine.get_supported_entities()))
    return lambda text: [
        Span(found.start, found.end, found.entity_type)
        for found in engine.analyze(text, language="en", entities=entities)
    ]


def read(path: Path) -> list[Row]:
    if not path.is_file():
        sys.exit(f"{path} is missing.")
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def phone_sentences() -> list[Row]:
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--names-model", type=Path, help="find names with this spaCy model too")
    options = parser.parse_args()
    sentences = read(options.data_dir / "presidio-pii/sentences.jsonl")
    requests = [row["text"] for row in read(options.data_dir / "webshop/instructions.jsonl")]
    ours, stock = Detector(options.names_model).detect, stock_presidio()
    types, missed = list(LEAST_RECALL), []

    for title, parities in (("Even", {0}), ("Odd", {1}), ("All", {0, 1})):
        chosen = [row for row in sentences if row["template_id"] % 2 in parities]
        scores, theirs = score(ours, chosen, types), score(stock, chosen, types)
        print(f"{title + ' templates':16}labels  recall  precision   stock: recall  precision")
        for kind in types:
            print(f"{kind:16}{scores[kind].labels:6} {scores[kind]}{'':9}{theirs[kind]}")
            precision = LEAST_PRECISION_OF_NAMES if kind == "PERSON" else LEAST_PRECISION
            if 1 in parities and not scores[kind].meets(LEAST_RECALL[kind], precision):
                missed.append(f"{kind} ({title.lower()} templates)")
        print()

    phones, theirs = (
        score(detect, phone_sentences(), ["PHONE_NUMBER"])["PHONE_NUMBER"]
        for detect in (ours, stock)
    )
    print(f"{'Other phones':16}{phones.labels:6} {phones}{'':9}{theirs}\n")
    if not phones.meets(LEAST_RECALL_OF_OTHER_PHONES):
        missed.append("other phones")

    touched, by_stock = (sum(bool(detect(text)) for text in requests) for detect in (ours, stock))
    print(
        f"Shopping requests touched: {touched} of {len(requests)} ({touched / len(requests):.2%});"
        f" stock: {by_stock} ({by_stock / len(requests):.2%})"
    )
    if touched >= MOST_TOUCHED * len(requests):
        missed.append("shopping requests")
    print(f"Below target: {', '.join(missed)}" if missed else "All targets met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
