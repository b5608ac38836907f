"""The HTML page. It fetches nothing, and its policy lets only its own style and script run."""

import base64
import gzip
import hashlib
import json
from collections import Counter, defaultdict
from datetime import UTC, datetime
from importlib import resources

import jinja2

from shapelab.campaign.report.digest import STATUSES, Digest
from shapelab.campaign.report.plots import plots_of
from shapelab.campaign.report.text import visible
from shapelab.campaign.tally import Tally

# Scripts are long and much alike. Past this many they are compressed together, and unpacked when opened.
PLAIN_SCRIPTS = 200
_RUNS_LISTED = 30


def as_page(digest: Digest) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,.0f}".format, moment=_moment, json=json.dumps)
    assets = resources.files(__package__) / "assets"
    style, script = ((assets / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    packed = [entry.stored.finding.script for entry in digest.entries[PLAIN_SCRIPTS:]]
    page = environment.get_template("page.html").render(
        digest=digest,
        statuses=STATUSES,
        counts=Counter(entry.status for entry in digest.entries),
        methods=_by_method(digest.tally),
        plots=plots_of(digest),
        runs=digest.runs[::-1][:_RUNS_LISTED],
        plain_scripts=PLAIN_SCRIPTS,
        packed_scripts=base64.b64encode(gzip.compress(json.dumps(packed).encode(), 6, mtime=0)).decode(),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_pinned(style)}; script-src {_pinned(script)}",
    )
    return visible(page)


def _by_method(tally: Tally) -> dict[str, Counter[str]]:
    methods: dict[str, Counter[str]] = defaultdict(Counter)
    for key, count in tally.verdicts.most_common():
        status, _, method = key.partition(" ")
        methods[method][status] += count
    return methods


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _pinned(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
