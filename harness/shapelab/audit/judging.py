"""From recorded decisions to verdicts and findings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shapelab.audit.compilations import Compilation, Compilations
from shapelab.audit.impact import NOT_KEPT, impact_of
from shapelab.audit.limits import with_bounded_element_counts, with_bounded_sizes
from shapelab.audit.result import AuditFinding, AuditResult, Impact, Unknown
from shapelab.findings import Finding, Kind, Site
from shapelab.findings.script import script
from shapelab.pytorch.blame import Blame, Refutation, blame
from shapelab.pytorch.decisions import Obligation
from shapelab.pytorch.hooks import Hook
from shapelab.pytorch.recording import Entry, unrecorded
from shapelab.pytorch.statements import Statement, state
from shapeproof import Prover
from shapeproof.bridge import Untranslatable
from shapeproof.claim_files import to_record
from shapeproof.claims import Verdict, show_point, within
from shapeproof.printing import abbreviate
from shapeproof.semantics import evaluate


def judge(entries: Sequence[Entry], hooks: Sequence[Hook], prover: Prover, result: AuditResult) -> None:
    """Fill `result` in. `hooks` are those through which a fault is traced to its innermost step."""
    with unrecorded():
        _Judge(entries, hooks, prover, result).run()


class _Judge:
    def __init__(
        self, entries: Sequence[Entry], hooks: Sequence[Hook], prover: Prover, result: AuditResult
    ) -> None:
        self._entries, self._hooks, self._prover, self._result = entries, hooks, prover, result
        self._compilations = Compilations(entries)
        self._refuted: list[tuple[Entry, Obligation, Blame]] = []
        self._false_facts: list[tuple[Entry, Statement]] = []
        self._unsettled: set[Entry] = set()

    def run(self) -> None:
        for entry in self._entries:
            try:
                for obligation in entry.decision.obligations():
                    self._settle(entry, obligation)
            except Untranslatable as error:
                self._unknown(entry, str(error))
        findings: dict[str, AuditFinding] = {}
        for finding in self._findings():
            known = findings.setdefault(finding.fault.id, finding)
            if _gravity(finding.impact) > _gravity(known.impact):
                findings[finding.fault.id] = finding
        self._result.findings += findings.values()

    def _settle(self, entry: Entry, obligation: Obligation) -> None:
        try:
            statement, verdict = self._decide(entry, obligation)
        except Untranslatable as error:
            self._unknown(entry, str(error))
            return
        claims, site = self._result.claims, obligation.site or entry.hook.site
        origin = f"{site}, asked at {entry.line}" if entry.line else site
        claim = statement.claim
        claims.append(replace(claim, id=f"audit-{len(claims) + 1}", origin=origin))
        if claim.example is not None and not claim.admits(claim.example):
            self._result.counts[entry.hook.topic, "refuted"] += 1
            self._false_facts.append((entry, statement))
        elif verdict.status == "unknown" or verdict.vacuous:
            self._unknown(entry, verdict.reason or "its assumptions admit no point", statement)
        elif verdict.witness is None:
            self._result.counts[entry.hook.topic, "proved"] += 1
        else:
            refutation = Refutation(entry.hook.site, entry.decision, statement, verdict.witness)
            found = blame(refutation, self._hooks, self._prover)
            if found.disputed:
                self._unknown(entry, "refuted as we read the text, but not when it is compiled", statement)
            else:
                self._result.counts[entry.hook.topic, "refuted"] += 1
                self._refuted.append((entry, obligation, found))

    def _decide(self, entry: Entry, obligation: Obligation) -> tuple[Statement, Verdict]:
        """Most decisions hold without the guards, which are many and long; so those are added last."""
        statement = with_bounded_sizes(state(obligation, facts=False), self._result.max_size)
        verdict = self._prover.check(statement.claim, quick=True)
        if verdict.status == "proved":
            return statement, verdict
        served = {id(each.final): each for _, each in self._compilations.served_by(entry)}
        only = next(iter(served.values())) if len(served) == 1 else None
        return self._decide_in(obligation, only)

    def _decide_in(
        self, obligation: Obligation, compilation: Compilation | None
    ) -> tuple[Statement, Verdict]:
        max_size = self._result.max_size
        statement = with_bounded_sizes(state(obligation), max_size)
        verdict = self._prover.check(statement.claim)
        if verdict.status == "proved" or compilation is None:
            return statement, verdict
        bounded = with_bounded_element_counts(obligation, compilation.shapes.values(), max_size)
        narrower = replace(with_bounded_sizes(state(bounded), max_size), obligation=obligation)
        if narrower.claim.assume == statement.claim.assume or _stands(verdict, narrower):
            return statement, verdict
        return narrower, self._prover.check(narrower.claim)

    def _unknown(self, entry: Entry, reason: str, statement: Statement | None = None) -> None:
        self._unsettled.add(entry)
        self._result.counts[entry.hook.topic, "unknown"] += 1
        line, claim = str(entry.line) if entry.line else None, statement.claim if statement else None
        self._result.unknowns.append(Unknown(entry.hook.topic, entry.hook.site, reason, line, claim))

    def _findings(self) -> Iterator[AuditFinding]:
        affected = False
        for entry, obligation, found in self._refuted:
            impact = max(self._impacts(entry, obligation), key=_gravity)
            affected |= impact.affects
            yield AuditFinding(_fault(entry.hook, found), impact)
        # After a wrong decision that was kept, a false fact is only its consequence.
        if self._false_facts and not affected:
            yield _false_fact(*self._false_facts[0])

    def _impacts(self, entry: Entry, obligation: Obligation) -> Iterator[Impact]:
        """An outer decision that is proved has mended the wrong step; a refuted one speaks for itself."""
        for outer, compilation in self._compilations.served_by(entry):
            if outer is entry or outer in self._unsettled:
                yield impact_of(obligation, outer, compilation, self._decide_in)
        yield Impact(False, NOT_KEPT, str(entry.line) if entry.line else None)


def _fault(hook: Hook, found: Blame) -> Finding:
    """It has the id that the fuzz target with these hooks would give it."""
    target = "inductor" if hook.module.startswith("torch._inductor") else "torch"
    statement, witness = found.refutation.statement, found.refutation.witness
    message = (
        found.complaint or f"wrong at {show_point(witness)}; its script does not show it outside this run"
    )
    text = script(found.script, f"{found.site.function}: {found.site.statement}")
    record = to_record(statement.claim)
    return Finding(
        target, statement.obligation.fault, found.site, message, text, claim=record, witness=witness
    )


def _stands(verdict: Verdict, statement: Statement) -> bool:
    """Whether a witness breaks the statement too, once the variables that it lacks are small."""
    if verdict.witness is None:
        return False
    least = {name: low or 0 for name, (low, _) in statement.claim.ranges.items()}
    return statement.claim.broken_at({**least, **verdict.witness})


def _gravity(impact: Impact) -> tuple[bool, bool]:
    return impact.affects, bool(impact.inputs)


def _false_fact(entry: Entry, statement: Statement) -> AuditFinding:
    """No refuted step explains it, so there is no one question for a script to ask again."""
    claim = statement.claim
    example = claim.example or {}
    broken = [
        *(
            f"{name} in {list(bounds)}"
            for name, bounds in claim.ranges.items()
            if not within(example[name], bounds)
        ),
        *(abbreviate(fact) for fact in claim.assume if not evaluate(fact, example)),
    ]
    message = f"torch assumed {' and '.join(broken)}, which the traced sizes break: {show_point(example)}"
    text = script("def fault():\n    raise RuntimeError('run the audit again to see this finding')", message)
    site = Site("ShapeEnv")
    fault = Finding("torch", Kind.FALSE_FACT, site, message, text, claim=to_record(claim), witness=example)
    reason = "every later decision may rest on the false assumption"
    return AuditFinding(fault, Impact(True, reason, str(entry.line) if entry.line else None))
