import json

import pytest

from scalar_programs import NESTED_DIVISION
from shapelab.findings import Finding, Kind, Site
from shapelab.findings.script import run_script, script, timed_script
from shapelab.findings.site import site_at


def rule(number):
    if number < 0:
        return 0
    if number % 2:
        return 0
    return abs(number)


def test_two_like_statements_of_one_function_are_two_sites():
    sites = [site_at(rule.__code__, rule.__code__.co_firstlineno + offset) for offset in (2, 4, 5)]
    assert [site.statement for site in sites] == [
        "if number < 0: return 0",
        "if number % 2: return 0",
        "return abs(number)",
    ]
    assert {site.function for site in sites} == {"rule"}


def test_an_id_follows_the_root_cause_and_not_the_line_or_the_program():
    def identity(*site, kind=Kind.WRONG_RESULT, **more):
        return Finding("toy", kind, Site(*site), "message", "script", **more).id

    assert identity("f", "return 0", "a.py", 1) == identity(
        "f", "return 0", "b.py", 9, program=NESTED_DIVISION
    )
    assert (
        len({identity("f", "return 0"), identity("f", "return 1"), identity("f", "return 0", kind="hang")})
        == 3
    )


def test_a_finding_survives_json():
    finding = Finding(
        "toy", Kind.CRASH, Site("f", "s"), "m", "script", NESTED_DIVISION, "text", None, {"n": 2**70}
    )
    assert Finding.from_record(json.loads(json.dumps(finding.to_record()))) == finding


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("def fault(): return 'wrong'", True),
        ("def fault(): return None", False),
        ("import a_library_that_is_missing", None),
        ("def fault(): raise KeyError", None),
    ],
)
def test_a_script_tells_present_from_gone_from_could_not_run(body, shown):
    assert run_script(script(body))[0] is shown


def test_a_message_stays_a_comment():
    hostile = 'coding: utf-7\r"""\nraise SystemExit(5)\x00\u2028\\'
    assert run_script(script("def fault(): pass", hostile))[0] is False


@pytest.mark.parametrize(
    ("statement", "shown"),
    [
        ("raise KeyError", True),
        ("os.abort()", True),
        ("time.sleep(60)", True),
        ("raise ValueError", None),
        ("raise IndexError", False),
        ("os.gone()", None),
        ("pass", False),
    ],
)
def test_a_crash_or_a_hang_runs_in_a_timed_child(statement, shown):
    seconds = 0.2 if "sleep" in statement else 30
    body = f"import os, time\ndef fault(): {statement}"
    text = timed_script(body, "", Kind.CRASH, "KeyError", seconds, 0, refusals=["LookupError"])
    assert run_script(text)[0] is shown
