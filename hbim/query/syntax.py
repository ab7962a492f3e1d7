"""What can be told from a query's text: where it is malformed, and what it reaches for."""

import re
from bisect import bisect_right
from itertools import accumulate

from pyoxigraph import Store

from hbim.core.errors import HbimError
from hbim.taxonomy.names import nearest
from hbim.taxonomy.turtle import PREFIXES

# The keywords that name outside data, in any letter case and with any letter written as a Unicode escape.
_OUTWARD = re.compile(
    "|".join(
        "".join(rf"(?:{c}|\\u0+{ord(c):x}|\\u0+{ord(c.upper()):x})" for c in word) for word in ("service", "from")
    ),
    re.IGNORECASE,
)
_STRINGS = [rf"{quote * 3}[\s\S]*?{quote * 3}|{quote}(?:\\.|[^{quote}\\\n])*{quote}" for quote in "\"'"]
_TEXT = "|".join([*_STRINGS, r"<[^<>\s{}]*>", "#.*"])
_TOKEN = re.compile(rf"(?:(?!#)(?:{_TEXT})|\\.|[^\s#{{}}(),;])+|#.*|\S")
_PADDING = " " * 24
PREFIXED_NAME = re.compile(r"(?<![\w?$:-])([A-Za-z][\w-]*):([\w%](?:[\w%.:-]*[\w%])?)")


def without_texts(sparql: str) -> str:
    """The query with its strings, IRIs and comments blanked out."""
    return re.sub(_TEXT, lambda text: " " * len(text[0]), sparql)


def declared_prefixes(sparql: str) -> set[str]:
    """The prefixes that the query declares for itself."""
    return set(re.findall(r"(?i)prefix\s+([\w-]*):", without_texts(sparql)))


def may_match(sparql: str, words: str) -> bool:
    """Whether the query could match a triple whose terms have one of `words`, a regular expression. It errs to yes."""
    if re.search(rf"(?i){words}|describe|!\s*\(?\s*[\^\w<:-]+[:<]|!\s*[(^]*\s*(a\b|<|:)|\\u", sparql):
        return True
    # A variable may be a predicate unless it opens a pattern, or is followed by a mark or a keyword.
    body = (
        re.sub(_TEXT, lambda text: " " if text[0][0] == "#" else " text ", sparql).partition("{")[2].rpartition("}")[0]
    )
    ends = r"\s*(?:$|[;,)\]{}=<>!&|*/]|\.(?!\d)|(?:as|bind|filter|optional|minus|values)[\s({])"
    return any(
        body[: found.start()].rstrip()[-1:] not in ("", "{", "}", ".") and not re.match(ends, body[found.end() :], re.I)
        for found in re.finditer(r"[?$]\w+", body)
    )


def check_syntax(sparql: str) -> None:
    """Refuse a query that is malformed or that uses SERVICE or FROM, before anything is loaded or run."""
    if complaint := _complaint(sparql):
        offset, why = _locate(sparql, complaint)
        before, after = sparql[:offset].rpartition("\n")[2], sparql[offset:].partition("\n")[0]
        line, shown = sparql.count("\n", 0, offset) + 1, f"{before}{after}".expandtabs()
        raise HbimError(
            f"Cannot run the query: at line {line}, column {len(before) + 1}, {why}.\n"
            f"  {shown}\n  {' ' * len(before.expandtabs())}^"
        )


def _complaint(sparql: str) -> str | None:
    """Only the engine's own parser can say whether a word is a keyword. So it is given the query with SERVICE and
    FROM misspelt wherever they occur: in a string or a name that is harmless, and as a keyword it is an error.
    """
    disarmed = _OUTWARD.sub(lambda word: word[0][:-1] + ("a" if word[0][-1].isdigit() else "q"), sparql)
    try:
        Store().query(disarmed, prefixes=PREFIXES | {"my": "urn:my#"})
    except SyntaxError as error:
        return str(error.msg)
    except (RuntimeError, ValueError) as error:
        raise HbimError(f"Cannot run the query: {error}.") from error
    return None


def _locate(sparql: str, complaint: str) -> tuple[int, str]:
    """The offset of the token at fault, and what is wrong with it.

    The parser reports the farthest character that it looked at, which can be a keyword's length past the fault. With
    wide gaps between the tokens, that is still before the next one.
    """
    tokens = [token for token in _TOKEN.finditer(sparql) if token[0][0] != "#"]
    padded = [token[0].replace("\n", " ").replace("\r", " ") + _PADDING for token in tokens]
    found = re.search(r"error at 1:(\d+): (.*)", _complaint("".join(padded) + _PADDING) or "", re.DOTALL)
    if not found:
        return 0, f"it is not valid SPARQL ({' '.join(complaint.split())[:200]})"
    index = bisect_right(list(accumulate(map(len, padded))), int(found[1]) - 1)
    offset, word = (tokens[index].start(), tokens[index][0]) if index < len(tokens) else (len(sparql.rstrip()), "")
    known = {*PREFIXES, "my", *declared_prefixes(sparql)}
    outward = _OUTWARD.search(without_texts(word))
    if outward and not re.search(r"[?$:]\w*\Z", word[: outward.start()]):
        return offset, f"{outward[0].upper()} names data elsewhere, and hbim fetches nothing. Take it out"
    if re.fullmatch("(?i)insert|delete|load|clear|drop|create|with", word):
        return offset, "a query cannot change or load data. Use SELECT, ASK, CONSTRUCT or DESCRIBE"
    if name := next((name[1] for name in PREFIXED_NAME.finditer(without_texts(word)) if name[1] not in known), None):
        return offset, f"the prefix {name} is unknown. Declare it, or use one such as {', '.join(nearest(name, known))}"
    if rule := re.search(
        r"[A-Z][A-Za-z]*(?: [A-Za-z-]+){3,}", found[2]
    ):  # Among its lists of characters is a sentence.
        return offset, rule[0][0].lower() + rule[0][1:]
    return offset, f"{word} is not valid SPARQL here" if word else "it ends too soon. Check its brackets and quotes"
