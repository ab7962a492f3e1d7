"""GlobalIds that depend only on what they name, so that they outlive a new run."""

import base64
import uuid

_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "urn:hbim")
_TO_IFC_ALPHABET = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_$",
)


def global_id(*parts: str | int) -> str:
    """The 22-character IFC GlobalId of the thing that `parts` identify."""
    digest = uuid.uuid5(_NAMESPACE, "\x1f".join(map(str, parts))).bytes
    # IFC pads the 128 bits on the left, where base64 pads on the right.
    return base64.b64encode(b"\0\0" + digest)[2:].translate(_TO_IFC_ALPHABET).decode()


def mark_of(guid: str) -> str:
    """The four characters of a GlobalId that end its element's name."""
    return "".join(letter for letter in guid[1:].upper() if letter.isalnum())[:4]
