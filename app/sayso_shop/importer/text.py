"""Cleans a cell of HTML, control characters and extra white space."""

import html
import re
import unicodedata

# Only HTML's own tags are removed, so that "<Limited>" and "ages <5" survive.
_INLINE = "a|abbr|b|big|code|em|font|i|mark|s|small|span|strike|strong|sub|sup|u"
_BLOCK = (
    "article|blockquote|body|br|button|caption|center|col|colgroup|d[dlt]|details|div|figcaption"
    "|figure|footer|h[1-6]|head|header|hr|html|iframe|img|li|link|meta|o:p|ol|p|path|picture|pre"
    "|section|source|summary|svg|table|tbody|t[dhr]|tfoot|thead|ul|video"
)
_HIDDEN = re.compile(r"<!--.*?(-->|\Z)|<(script|style)\b.*?(</\2\s*>|\Z)", re.DOTALL | re.I)
_INLINE_TAG = re.compile(rf"</?({_INLINE})([\s/][^<>]*)?>", re.IGNORECASE)
_BLOCK_TAG = re.compile(rf"</?({_BLOCK})([\s/][^<>]*)?>", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,31};")
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\ufeff\ud800-\udfff]"
)


def plain_text(text: str) -> str:
    if "<" in text:
        text = _BLOCK_TAG.sub(" ", _INLINE_TAG.sub("", _HIDDEN.sub(" ", text)))
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    return " ".join(unicodedata.normalize("NFC", text).split())
