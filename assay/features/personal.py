"""Which of a column's values may stand for a person. Those must not be stored with a policy, which is published.

These are heuristics, by the look of the values and by the column's English name.
"""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Integers
from assay.core.names import LETTERS, words_of

_FEW_VALUES = 10
_MANY_VALUES = 20

_CONTACT = re.compile(
    r"""[^\s@](?:@|%40)[\w-]+\.[^\W\d]{2}                  # an e-mail address, anywhere in a text or a URL
    | (?<![\w+])\+\d(?:[\s().-]{0,2}\d){7,14}(?!\d)        # an international phone number
    | (?<!\d)\(?\d{3}\)?[\s.-]\d{3}[\s.-]\d{4}(?!\d)       # a North American one
    | (?<!\d)\d{3}-\d\d-\d{4}(?!\d)                        # a social security number
    | \b[A-Z]{2}\d\d(?:\ ?[A-Z\d]{4}){1,2}(?:\ ?\d{4}){2}  # an IBAN
    """,
    re.VERBOSE,
)
_OPAQUE = re.compile(
    r"""\D{0,8}(?:[\s()./-]{0,3}\d){7,}\D?                 # a phone, card or account number
    | \d{1,3}(?:\.\d{1,3}){3}                              # an IPv4 address
    | \w{0,8}[_-]?(?=.*\d)[\da-fA-F:-]{12,}                # a UUID, a hash, or an IPv6 or MAC address
    | (?:[a-z]{1,8}_)?(?=.*\d.*\d)[A-Za-z\d+/=]{14,}       # a token
    | @\w+                                                 # a handle
    | \d+[a-z]?,?\ [^\W\d]+\ [^\W\d].*                     # a street address
    """,
    re.VERBOSE,
)

_PEOPLE = (
    "user|customer|cust|client|patient|member|subscriber|person|employee|student|pupil|learner|player|visitor|"
    "recipient|buyer|shopper|guest|passenger|driver|applicant|borrower|contact|owner|holder|account|household|"
    "session|cookie"
)
_OF_A_PERSON = re.compile(
    rf"""^(?:name|u?u?id|guid)$
    | (?:^|\ )(?:
        (?:e\ ?mail|phone|telephone|tel|mobile|msisdn|ssn|iban|passport|ip|address|street|login|surname)
        | (?:first|last|full|given|family|middle|nick|sur|screen|display)\ ?name
        | (?:{_PEOPLE})(?:\ ?name)?
        | (?:device|card|national|tax)(?=\ ?(?:u?u?id|number|no)$)
      )(?:\ ?(?:u?u?id|guid|key|number|num|no|nr|ref|code|hash|token|address|addr))?$
    """,
    re.VERBOSE,
)
_NAMED_AS_ID = re.compile(r"(?:id|key|number|num|no|nr|ref|code)$")
_OF_A_THING = re.compile(
    r"(?:^| )(?:product|item|sku|ean|upc|isbn|article|content|movie|title|brand|model|category|genre|campaign|ad|"
    r"creative|offer|plan|store|shop|branch|merchant|site|page|app|version|browser|os|city|town|county|district|"
    r"region|state|country|market|location|zip|postcode|airport|station|route|team|department|occupation|industry|"
    r"segment|type|band|range|date|week|month|feature)s?(?: |$)"
)


def is_contact(text: str) -> bool:
    """Whether the text holds a way to reach or look up one person, whatever its column."""
    return bool(_CONTACT.search(text[:500]))


def identifies_people(column: str, present: NDArray[Any]) -> bool:
    """Whether a column's values, which are text or numbers, look like names, addresses or ids of people."""
    if present.dtype.kind in "mM":  # times
        return False
    name = " ".join(words_of(column, LETTERS))
    is_named_so = bool(_OF_A_PERSON.search(name)) and not re.search(r" (of|per) ", name)  # unlike `type_of_user`
    if present.dtype != object:  # `email` may be a flag or a count
        if not (is_named_so and len(present) and (present == np.round(present)).all()):
            return False
        is_long = bool(np.abs(present).min() >= 1e6)
        return is_long or (len(np.unique(present)) > _FEW_VALUES and bool(_NAMED_AS_ID.search(name)))
    distinct = set(present.tolist())
    if _mostly([is_contact(text) for text in distinct]):
        return True
    if is_named_so:
        return len(distinct) > _FEW_VALUES or _mostly([_is_name_or_id(text) for text in distinct])
    may_be_people = len(distinct) > _MANY_VALUES and not _OF_A_THING.search(name)
    return may_be_people and _mostly([_is_name_or_id(text) for text in distinct])


def shared_texts(present: NDArray[np.object_], units: Integers | None, least_rows: int) -> Collection[str]:
    """The texts that describe a group: no contact, in enough rows, and, among many texts, of more than one unit."""
    texts = present.tolist()
    counts = Counter(texts)
    shared = {text for text, rows in counts.items() if rows >= least_rows and not is_contact(text)}
    if units is not None and len(counts) > _FEW_VALUES:
        holders = Counter(text for text, _ in set(zip(texts, units.tolist(), strict=True)))
        shared = {text for text in shared if holders[text] > 1}
    return shared


def _is_name_or_id(text: str) -> bool:
    words = text[:100].replace(",", " ").split()
    is_name = 2 <= len(words) <= 4 and all(re.fullmatch(r"[^\W\d_]+(?:['.-][^\W\d_]*)*", word) for word in words)
    return (is_name and words[0][0].isupper() and words[-1][0].isupper()) or bool(_OPAQUE.fullmatch(text[:100]))


def _mostly(flags: list[bool]) -> bool:
    return sum(flags) > 0.7 * len(flags)
