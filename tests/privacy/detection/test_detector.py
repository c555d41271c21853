import base64
import csv
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.privacy.detection.detector import Detector
from sayso.privacy.detection.spacy_names import NamesModelError
from sayso.privacy.detection.spans import Span

DETECTOR = Detector()

# The values that the detector should find are between « and ».
FOUND = {
    "CREDIT_CARD": [
        "«4111111111111111»",
        "pay with «4111 1111 1111 1111» 12/28 123",
        "«4111-1111-1111-1111», please",
        "«4111\u00a01111\u00a01111\u00a01111»",
        "«2223003122003222»",
        "«6205500000000000004»",
        "«6205 5000 0000 0000 004»",
        "«3782 822463 10005»",
        "«4111111111111111» «5555555555554444»",
        "«4111111111111111»,«5555555555554444»",
        "«4111 1111 1111 1111» «5555 5555 5555 4444»",
        "my card is «501800000009»",
        "card_number=«4222222222222»",
        "card id: «4111111111111111»",
        "pay for my order with «4111111111111111»",
        "cc«4111111111111111»",
        "visa-«4111111111111111»",
        "カード番号は«4111-1111-1111-1111»です",
        "卡号«４１１１ー１１１１ー１１１１ー１１１１»谢谢",
        "카드«4111111111111111»입니다",
        "บัตร«๔๑๑๑๑๑๑๑๑๑๑๑๑๑๑๑»ครับ",
        r'{"note": "paid\n«4111111111111111»\tthanks"}',
        r'"{\"note\": \"paid\\n«4111111111111111»\"}"',
        "?q=pay%20«4111%201111%201111%201111»%0A",
        "?q=«4111+1111+1111+1111»&page=2",
        "<td>«4111&nbsp;1111&#32;1111&#x20;1111»</td>",
        "«4111\u200e1111\xad1111\u20601111»",
        '{"pan": «501800000009»}',
        "comment: «4111111111111111»",
        "created the order with «4111111111111111»",
        "saved card record «4111111111111111»",
    ],
    "POSSIBLE_CARD": [
        "where is «501800000009»?",
        "tracking number «4111111111111111»",
        "gift card «501800000009»",
        "my card is «4111 1111 1111 1112»",
        "IMEI-like «356938035643809»",
    ],
    "EMAIL_ADDRESS": [
        "[FILE] «ida@example.org».json",
        "«ida@example.com.md»",
        "write to «jo.o'neil+shop@mail.example.co.uk».",
        "'«jo@corp.internal»'",
        "https://shop.example/?email=«jo@example.com»&page=2",
        "«jörg@müller.example»",
        "«a@example.com»,«b@example.com»",
        "请把发票发给«lin@example.com»谢谢",
        "メールは«lin@example.com».よろしく",
        "«用户@例子.公司»",
        "?email=«ida%40example.org»&x=1",
        "?next=%2F%3Fto%3D«ida%2540example.org»",
        "?email=«ida+shop%40example.org»",
        r"to\u003c«ida\u0040example.org»\u003e",
        "&lt;«ida&#64;example&period;org»&gt;",
        "«ida@example.org»:hello",
        "«ida@example.org»:https://example.org/a",
        "https://example.org/users/«ida@example.org»/orders",
        "mailto:«ida@example.org»",
        "imap://«ida%40example.org»@mail.example.org",
    ],
    "PHONE_NUMBER": [
        "«+44 20 7946 0958»",
        "«+14155550132»",
        "«(415) 555-0132» or «415.555.0133 x12»",
        "«415-555-0132» «415-555-0133»",
        "«020 7946 0958»",
        "it's «07400123456»",
        "«06 12 34 56 78»",
        "call me on «4155550132»",
        '{"phone_number": "«4155550132»"}',
        "tel.«555 0132»",
        "电话«+8613812345678»请回电",
        "手机号是«13812345678»。",
        "«082 555 0193» office",
        "«555 0193» (home), «2025550143» cell",
        "«2025550143» is my number",
        "you can reach the desk at «2025550143»",
        "Telefon: «5550193»",
        "«(11) 98765-4321», «98765 43210» or «138 1234 5678»",
        "?tel=«%2B14155550132»",
        "homePhone=«2025550143» id=2025550144",
        '{"phones": ["«2025550143»", «2025550144»], "id": 2025550145}',
        '{"phone": {"type": "home", "number": "«2025550143»"}, "number": "2025550145"}',
        "phones:\n  - «2025550143»\n  - «2025550144»\nid: 2025550145",
        '[{"Name": "phone_number", "Value": "«2025550143»"}, {"Name": "n", "Value": "2025550145"}]',
        "<msisdn>«2025550143»</msisdn>",
        'note,phone,id\n"a, b",«2025550143»,2025550145',
        "| id | Phone |\n| --- | --- |\n| 2025550145 | «2025550143» |",
    ],
    "IBAN_CODE": [
        "«GB82WEST12345698765432»",
        "«DE89 3704 0044 0532 0130 00» is mine",
        "to «be68 5390 0754 7034» from savings",
    ],
    "US_SSN": [
        "«536-22-1947»",
        "my ssn is «536221947»",
        "SSN: «123-45-6789»",
        "«536221947» is my SSN",
        '{"socialSecurityNumber": «36221947»}',
    ],
    "DATE_OF_BIRTH": [
        "I was born on «3 March 1990» and moved on 4 May 2001",
        "DOB: «03/04/90»",
        "Date of birth (dd/mm/yyyy): «04/03/1990»",
        "my date of birth is «March 3rd, 1990».",
        "born in Leeds on «1990-03-04»",
        "«04.03.1990» (date of birth)",
        "geboren am «4. März 1990»",
        "生年月日は«1990年3月4日»です",
        '{"birthDate": "«1990-03-04»", "created": "2026-03-04"}',
    ],
    "PASSPORT_NUMBER": [
        "my passport number is «X1234567».",
        "Passport no. «C01X00T47», expires 2031",
        "passport: «533380006»",
        "«533380006» is my passport number",
        "护照号码«E12345678»谢谢",
        "passport_id=«ab 1234567»",
    ],
    "CREDENTIAL": [
        "password: «winter(2024)»",
        "password: «correct.horse.battery»",
        "password: «user.Name99»",
        'password = "«self.destruct»"',
        "postgresql://app:«hunter2»@db.example.com/shop",
        "my password is «hunter22!»",
        '{"password": "«hunter2!»"}',
        '{"password": "«sunshine»", "cvv": "«737»", "pinCode": «4821»}',
        "cvc2=«0918»&otp=«493817»",
        "the security code on my card is «737», and change my PIN to «4821».",
        "CVV «737»",
        "暗証番号は«4821»です",
    ],
    "GOVERNMENT_ID": ['{"tax_id": "«536221947»"}', "driver_license: «D1234567»"],
    "BANK_ACCOUNT": ['{"account_number": "«31926819»"}'],
    "ENCODED_DATA": [
        "«aWRhQGV4YW1wbGUub3Jn»",
        "«YVdSaFFHVjRZVzF3YkdVdWIzSm4=»",
        "?state=«Y2FyZCA0MTExIDExMTEgMTExMSAxMTEx»&page=2",
        f"Body:\n«{base64.encodebytes(b'so ' * 17 + b'ida@example.org').decode().strip()}»\nSo on",
    ],
    "PERSON": [
        "[FILE] «Sarah Johnson».md",
        "Please tell «Ada Lovelace» that ORD-1001 has shipped.",
        "send 20 to «sarah» and 5 to «priya patel»",
        "my name is «xanthippe qwarg» and I want a tent",
        "Dear «Oyelaran», Dr. «Green» is away",
        "«Jean-Luc O'Neill» and «Ludwig van Beethoven»",
        "«Mary J. Blige»'s order",
        "ask «Mark» about it",
        "«Noor Haddad» paid. «Haddad» wants a receipt",
        "Invoice For «John Smith» Overdue",
        "«JOHN SMITH»",
        "transfer to «Mohammed Al-Farsi», signed by «Ida Quince»",
        "name: «Tarquin Featherstonehaugh»",
        "«Иван Петров»",
        "«Jos\\u00e9 Garc\\u00eda»",
        "?q=«Ida+Berg»&page=2",
        "我叫«王小明»。",
        "これは«田中»さんの注文です",
        '{"first_name": "«Will»", "last_name": "«Power»", "name": "Rent"}',
        '{"customer": {"id": 7, "name": "«Sky Walker»"}, "name": "Sky Lamp"}',
        "customer:\n  id: 7\n  name: «Sky Walker»\nname: Sky Lamp",
    ],
    "IP_ADDRESS": [
        "from «203.0.113.7».",
        "«203.0.113.7»:8080",
        "«2001:db8::8a2e:370:7334» is blocked",
    ],
    "STREET_ADDRESS": [
        "check out to «12 mill lane, leeds»",
        "check out to «12 mill lane leeds ls1 4ab» and apply the best offer",
        "check out to «12 Mill Lane, Leeds». Then add a kettle",
        "check out to «12 Mill Lane, Leeds», thanks",
        "ship to «4 oak close, newcastle upon tyne» please",
        "«Flat 2, 14 High Street, Bath BA1 5AW»",
        "«221B Baker Street\nLondon\nNW1 6XE»\nPhone: none",
        "«350 5th Ave., Suite 300, New York, NY 10118-0110, USA»",
        "«742 N. Evergreen Terrace Apt 4, Portland, OR 97205»",
        "«24 Sussex Drive, Ottawa, ON K1M 1M4»",
        "«123 Maple Drive»",
        "地址«12 Mill Lane, Leeds»谢谢",
        "«12 Mill Lane, St. Albans, AL1 1AA»",
        "to «Rose Cottage, Mill Lane, Leeds LS1 4AB»",
        "«Mu\u0308hlenweg 5, 50667 Ko\u0308ln»",
        "«123 Main St».",
        "«Hauptstraße 5, 10115 Berlin»",
        "«Berliner Str. 74, 60311 Frankfurt am Main»",
        "«31 rue de la Paix, 75002 Paris»",
        "«Calle Mayor, 5, 28013 Madrid»",
        "«Via Roma 10, 00184 Roma»",
        "«Kerkstraat 12, 1017 GA Amsterdam»",
        "«ul. Długa 5, 00-238 Warszawa»",
        "«PO Box 123, Dayton, OH 45401»",
        "«PSC 12, Box 345, APO AE 09012»",
        "my address is «14 Kingsmead, Bath»",
        "deliver to «10 the avenue, york»",
        "deliver to «5 St John's Road, Stoke-on-Trent»",
    ],
    # Put together here, so that no scanner takes this file for a leak.
    "API_KEY": [
        "use «sk-" + "Ab1" * 12 + "».",
        "«ghp_" + "a1B2" * 9 + "»",
        "«AKIA" + "ABCD" * 4 + "»",
        "Authorization: Bearer «" + "a1b2" * 8 + "»",
        'api_key="«' + "0f" * 16 + '»"',
        "«-----BEGIN PRIVATE" + " KEY-----\nMC4CAQAw\n-----END PRIVATE KEY-----» ok",
    ],
}

SPARED = [
    "listen on 127.0.0.1 or 0.0.0.0, with the mask 255.255.255.0",
    "password = password.strip()",
    'password = os.environ["DB_PASSWORD"]',
    'api_key = os.getenv("KEY")',
    "password = readPassword(prompt)",
    "connect(password=self.password, port=1)",
    "const apiKey = process.env.API_KEY;",
    "See Setup.md and Install Guide.pdf",
    "cancel ORD-1001 and #W2378156",
    "order 112-1234567-1234567",
    "order id 4111111111111111",
    "order number 415-555-0132",
    "ORD-4111111111111111",
    "at 1766102400006 my card failed",
    "1766102400000000002",
    "20261225072353",
    "6086499569",
    "exchange 6086499569 for 0123456789",
    "call about item 6086499569",
    "credit_card_9513926",
    "123e4567-e89b-12d3-a456-426614174000",
    "00000000-4111-1111-1111-111100000000",
    "da39a3ee5e6b4b0d3255bfef95601890afd80709",
    "next_page_token=a1b2c3d4e5f6a7b8c9d0",
    "ISBN 978-0-306-40615-7, or 9780306406157",
    "call on 2026-12-25 or 25.12.2026 at 10:30:00",
    "2026-12-25T07:23:55+00:00",
    "version 1.2.3.4, or v10.0.19041.1",
    "react@18.2.0 and logo@2x.png",
    "std::vector and a[1::2]",
    "a phone for $1,299.99 or 1 299 000",
    "a phone for 100-200 dollars",
    "a phone case in sizes 10 12 14 16",
    "a desk 120 60 75 cm",
    "51.507351, -0.127758",
    "add 2 carbon road bikes",
    "add 2 external hard drive",
    "switch to 2 TB Hard Drive",
    "3 Way Light Switch",
    "Nike Air Max 90, Black",
    "Apple iPhone 15, Blue, 2023",
    "Samsung Galaxy 24 Ultra, Black, 12990",
    "send 5000 cents to Payee 2",
    '{"text": "6086499569"}',
    "0.4111111111111111 and 4111111111111111.5",
    "ab4111111111111111",
    "upgrade to Windows 11",
    "Microsoft Office Suite 2021",
    "I bought 2 chairs. Park Lane is the brand",
    "deliver it to me on March 3",
    "change the address on order 1001",
    "Created post 4917043659912707.",
    "git@example.com:acme/x.git",
    "scp a.txt deploy@build.example.com:/srv/app",
    "ssh -p 22 deploy@build.example.com",
    "https://deploy@example.com/acme/x.git",
    "100%25 cotton, 50% off & more",
    "订单6086499569已发货",
    "order 1200 300 office chairs",
    "a birthday party on 3 March 2027",
    "My Passport 2TB drive, or a passport holder B07XYZ1234",
    "Will you mark the bill as paid in May?",
    "a Rose Gold lamp, and the weather in Florence",
    "Emma Memory Foam Mattress",
    "Alexa, order Nike shoes on Monday",
    "the file name is report",
    "password: required",
    "password = entered\nlogin({password: entered, user})",
    "a 4 pin 5050 strip, and pin 100 photos",
    '{"pin": 13, "status_code": 404, "cvv_check": "pass", "cursor": "b2Zmc2V0OjEwMA=="}',
    "2 External Hard Drive",
    "订单号13812345678",
]


def marked(text):
    for span in reversed(DETECTOR.detect(text)):
        text = f"{text[: span.start]}«{text[span.start : span.end]}»{text[span.end :]}"
    return text


def unmarked(text):
    return text.replace("«", "").replace("»", "")


@pytest.mark.parametrize(
    ("kind", "example"), [(kind, example) for kind in FOUND for example in FOUND[kind]]
)
def test_finds_the_whole_value_and_no_more(kind, example):
    assert marked(unmarked(example)) == example
    assert {span.type for span in DETECTOR.detect(unmarked(example))} == {kind}


@pytest.mark.parametrize("text", SPARED)
def test_ignores_what_is_not_personal(text):
    assert marked(text) == text


@pytest.mark.parametrize(
    ("field", "value", "kind"),
    [
        ("card_number", "4111111111111111", "CREDIT_CARD"),
        ("payment.cardNo", "4111111111111112", "POSSIBLE_CARD"),
        ("phone", "2025550143", "PHONE_NUMBER"),
        ("contact.phone.number", "2025550143", "PHONE_NUMBER"),
        ("電話番号", "5550143", "PHONE_NUMBER"),
        ("SSN", "536221947", "US_SSN"),
        ("user.birthdate", "1990-03-04", "DATE_OF_BIRTH"),
        ("dob", "19900304", "DATE_OF_BIRTH"),
        ("passport.number", "533380006", "PASSPORT_NUMBER"),
        ("shipping_address", "Kingsmead 14", "STREET_ADDRESS"),
        ("user.name", "Qwarg Blue", "PERSON"),
        ("user.given_name", "Will", "PERSON"),
        ("lastName", "van der Qwarg", "PERSON"),
        ("assignee", "Oyelaran", "PERSON"),
        ("name", "Ida Berg", "PERSON"),
        ("name", "王伟", "PERSON"),
        ("name", "Rent", None),
        ("name", "Green Tea", None),
        ("payee", "City Water", None),
        ("customer", "Acme Ltd", None),
        ("owner", "platform", None),
        ("username", "alice", None),
        ("full_name", "acme/shop", None),
        ("brand", "Ralph Lauren", None),
        ("product.name", "Anna", None),
        ("shipping.name", "Standard Delivery", None),
        ("recipient_name", "Rent", None),
        ("street", "Mill Lane", "STREET_ADDRESS"),
        ("item", "John Smith", "PERSON"),
        ("phone", "Galaxy S24", None),
        ("phone_id", "2025550143", None),
        ("gift_card", "6086499569123", None),
        ("ip_address", "unknown 1", None),
    ],
)
def test_a_field_s_name_says_what_its_value_is(field, value, kind):
    assert DETECTOR.detect(value, field) == ([Span(0, len(value), kind)] if kind else [])


def test_nothing_in_the_demo_shop_is_taken_for_personal():
    for name in ("products", "offers", "reviews"):
        lines = (files("sayso_shop") / "demo" / f"{name}.csv").read_text("utf-8").splitlines()
        cells = [cell for row in csv.reader(lines) for cell in row]
        assert len(cells) > 10
        assert [cell for cell in cells if DETECTOR.detect(cell, "name")] == []


def test_an_operator_s_recognizers_need_a_checksum_a_clear_form_or_a_word():
    detect = Detector(recognizers=["UK_NHS", "UkNinoRecognizer", "US_BANK_NUMBER"]).detect
    text = "NHS 943 476 5919. " + "So on. " * 400 + "It is AB%20123456C, not 12345678901."
    found = [(text[span.start : span.end], span.type) for span in detect(text)]
    assert found == [("943 476 5919", "UK_NHS"), ("AB%20123456C", "UK_NINO")]
    assert detect("12345678901", "bankAccount") == [Span(0, 11, "US_BANK_NUMBER")]


def test_a_value_is_found_whole_where_a_long_text_is_cut():
    for shift in (1, 9, 19):
        text = "." * (2**17 - shift - 1) + " 4111 1111 1111 1111 " + "." * 9000
        assert DETECTOR.detect(text) == [Span(2**17 - shift, 2**17 - shift + 19, "CREDIT_CARD")]


def test_adjacent_values_get_separate_spans():
    example = "«1 Elm Street, Austin, TX 78701» «512-555-0132» «jo@example.com»"
    assert marked(unmarked(example)) == example


def test_a_long_tracking_number_is_never_taken_for_a_sure_card():
    spans = DETECTOR.detect("9400 4111 1111 1111 1111 22")
    assert "CREDIT_CARD" not in {span.type for span in spans}


EXAMPLES = [unmarked(example) for examples in FOUND.values() for example in examples]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*EXAMPLES, *SPARED, " ", ", ", "\n"]) | st.text(max_size=5)))
def test_spans_are_sorted_apart_and_inside_the_text(pieces):
    text = "".join(pieces)
    spans = DETECTOR.detect(text)
    assert all(0 <= span.start < span.end <= len(text) for span in spans)
    assert all(first.end <= second.start for first, second in pairwise(spans))


def test_threads_share_a_cold_detector_with_no_network(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: attempts.append(args))
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(Detector().detect, EXAMPLES))
    assert found == [DETECTOR.detect(text) for text in EXAMPLES]
    assert attempts == []


def test_ordinary_text_never_loads_presidio():
    script = f"""
import sys
from sayso.privacy.detection.detector import Detector
for text in {SPARED!r}:
    Detector().detect(text)
assert "presidio_analyzer" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [
        "1",
        "1 ",
        "1111 ",
        "a",
        "a.",
        "a@",
        "a:",
        "sk-",
        "1 Aa ",
        "eyJ",
        "%25",
        "a=",
        "name:{",
        "Ann ",
        "a,\n",
        "born ",
        "://a:",
        "王1",
    ],
)
def test_a_long_run_of_repeats_ends(unit):
    """Quadratic work would outlast the suite's time limit."""
    text = unit * (2**17 // len(unit)) + "\n\njo@example.com"
    assert DETECTOR.detect(text)[-1].type == "EMAIL_ADDRESS"


def test_a_wrong_model_folder_is_named(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/config.cfg").touch()
    with pytest.raises(NamesModelError, match=r"not a spaCy model.*Did you mean .*inner"):
        Detector(tmp_path)


def test_a_damaged_model_is_named(tmp_path):
    (tmp_path / "config.cfg").touch()
    (tmp_path / "meta.json").touch()
    with pytest.raises(NamesModelError, match="cannot be loaded"):
        Detector(tmp_path).warm()


def test_names_keep_their_offsets_in_a_long_text(tmp_path):
    import spacy

    model = spacy.blank("en")
    model.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Ada Lovelace"}])
    model.to_disk(tmp_path)
    text = "Ada Lovelace" + " and so on" * 1000 + " to Ada Lovelace, jo@example.com"
    found = [text[span.start : span.end] for span in Detector(tmp_path).detect(text)]
    assert found == ["Ada Lovelace", "Ada Lovelace", "jo@example.com"]


@pytest.mark.skipif("TEST_NAMES_MODEL" not in os.environ, reason="needs a spaCy model's folder")
def test_names_with_a_trained_model():
    text = "Please tell Ada Lovelace that ORD-1001 has shipped."
    spans = Detector(Path(os.environ["TEST_NAMES_MODEL"])).detect(text)
    assert [(text[s.start : s.end], s.type) for s in spans] == [("Ada Lovelace", "PERSON")]
