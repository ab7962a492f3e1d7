"""The model as one web page that loads nothing."""

import base64
import gzip
import hashlib
import json
from pathlib import Path

import numpy as np

from hbim.checking.accuracy import LOA_COLOURS
from hbim.core.files import staged_file
from hbim.core.site import Site
from hbim.export.classes import UNLABELLED_COLOUR, class_colour, class_name
from hbim.export.templates import render
from hbim.export.twin.records import element_records
from hbim.export.twin.skins import Skin, plain_colours
from hbim.taxonomy import Taxonomy

_HERE = Path(__file__).parent


def write_page(site: Site, skins: list[Skin], path: Path) -> None:
    """One gzipped block feeds `page.js`: JSON after its length, then each skin's vertices, faces and JPEG."""
    taxonomy, blocks, parts = Taxonomy.from_data(site.taxonomy), [], []
    for skin in skins:
        uv = np.zeros((len(skin.member), 2)) if skin.uv is None else skin.uv
        # Rounded, the numbers end in zeros and pack much smaller: to a millimetre, and a sixteenth of a texel.
        columns = [np.rint(skin.vertices_m * 1024) / 1024, np.rint(uv * 65536) / 65536, skin.elements[skin.member]]
        steps = np.diff(skin.faces.ravel(), prepend=0).astype("<i4")
        own = [np.column_stack(columns).astype("<f4").tobytes(), steps.tobytes(), skin.jpeg or b""]
        blocks += own
        parts.append([len(block) for block in own])
    vertices_m = np.concatenate([skin.vertices_m for skin in skins])
    model = {
        "parts": parts,
        "box": [vertices_m.min(axis=0).tolist(), vertices_m.max(axis=0).tolist()],
        "heights": [site.frame.origin_m[2], site.frame.height_unit_m],
        "bands": LOA_COLOURS | {"Not measured": UNLABELLED_COLOUR},
        "elements": [
            {"record": record, "kind": class_name(taxonomy, each), "tint": class_colour(taxonomy, each), "plain": plain}
            for each, record, plain in zip(site.elements, element_records(site), plain_colours(site).tolist())
        ],
    }
    described = json.dumps(model, allow_nan=False).encode()
    packed = gzip.compress(b"".join([len(described).to_bytes(4, "little"), described, *blocks]), 5, mtime=0)
    script = (_HERE / "page.js").read_text(encoding="utf-8")
    text = render(
        _HERE / "page.html.jinja",
        site=site,
        data=base64.b64encode(packed).decode(),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with staged_file(path) as staged:
        staged.write_text(text, encoding="utf-8")
