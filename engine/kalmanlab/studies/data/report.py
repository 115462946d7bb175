"""The "Your data" study as one page of HTML: no script, nothing fetched, and all text escaped."""

from collections.abc import Callable, Iterable, Iterator
from html import escape

from kalmanlab.errors import EXPECTED_ERRORS
from kalmanlab.studies.data import attacks, findings, privacy, responses
from kalmanlab.studies.data.advice import on_a_poor_fit
from kalmanlab.studies.data.protection import DataProtection
from kalmanlab.studies.data.roles import roles_in
from kalmanlab.words import listed, quoted

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<title>Kalman Lab report</title>
<style>
body { font: 14px/1.4 Helvetica, Arial, sans-serif; margin: 1.5em auto; max-width: 52em; }
body { overflow-wrap: anywhere; padding: 0 1em; }
h1 { font-size: 1.5em; }
h2 { border-bottom: 1px solid #bbb; font-size: 1.15em; margin: 1em 0 0.3em; }
p { margin: 0.3em 0; }
.reading, .warning { background: #f3f3f3; border-left: 4px solid #0b5c9c; padding: 0.3em 0.8em; }
.warning { background: #fbf6e0; border-color: #c9a400; }
table { border-collapse: collapse; margin: 0.5em 0; width: 100%; }
caption { font-weight: bold; text-align: left; }
th, td { border-bottom: 1px solid #ddd; padding: 0.1em 0.6em; text-align: right; }
th:first-child, td:first-child { padding-left: 0; text-align: left; }
@media print { body { font-size: 8.5pt; margin: 0; max-width: none; } }
</style>
<h1>Kalman Lab report</h1>"""


def report(study: DataProtection) -> str:
    sections: dict[str, Callable[[DataProtection], Iterator[str]]] = {
        "Result": _result,
        "Data": _data,
    }
    if study.protecting:
        sections["Release"] = _release
    parts = [_HEAD]
    for title, write in (sections | {"Model": _model}).items():
        parts.append(f"<h2>{title}</h2>")
        try:
            parts.extend(write(study))  # what comes before an error is kept
        except EXPECTED_ERRORS as error:
            parts.append(_paragraphs([f"{str(error).rstrip('.')}."], "warning"))
    return "\n".join([*parts, "</html>\n"])


def _result(study: DataProtection) -> Iterator[str]:
    yield _paragraphs([privacy.summary(study)], "reading")


def _data(study: DataProtection) -> Iterator[str]:
    yield _paragraphs([" ".join(findings.about_the_table(study))])
    roles, lead = study.column_roles, []
    if study.roles_are_fixed:
        roles, lead = roles | roles_in(study.saved), ["The roles are the saved policy's."]
    names = {role: [quoted(n) for n in roles if roles[n] == role] for role in roles.values()}
    lists = [f"{role.capitalize()}: {listed(each, 20)}." for role, each in names.items()]
    yield _paragraphs([" ".join(lead + lists)])


def _release(study: DataProtection) -> Iterator[str]:
    study.require_sensors()
    yield _paragraphs([privacy.about_the_file(study), *privacy.about_the_target(study)])
    yield _table("The promise for later rows", privacy.promise_rows(study))
    doubts = map(findings.in_page_words, privacy.policy_doubts(study))
    yield _paragraphs([*doubts, *study.release_doubts], "warning")
    yield _paragraphs([privacy.LIMITS])
    audit = study.audit
    yield _table("Attacks on the held-out rows", attacks.attack_rows(audit))
    verdicts = map(findings.in_page_words, attacks.verdicts(study))
    yield _paragraphs(verdicts, "plain" if attacks.passed(audit) else "warning")
    yield _table("Simpler ways to publish", attacks.rival_rows(audit))
    outcome, details = attacks.about_the_rivals(audit)
    yield _paragraphs([outcome, *details])


def _model(study: DataProtection) -> Iterator[str]:
    if study.protecting:
        yield _paragraphs(["The release and its audit use neither this model nor its warnings."])
        if on_a_poor_fit(study):  # With no release, this sentence opens the report.
            yield _paragraphs([findings.summary(study)], "warning")
    yield _paragraphs([" ".join(findings.about_the_model(study))])
    if study.inputs:
        yield _table("After a step in one input", responses.step_rows(study))
    yield _table("Poles", responses.pole_rows(study))
    yield _table("On the held-out rows", findings.fit_rows(study, study.validation))
    warnings = study.fit.warnings + study.validation.warnings
    yield _paragraphs(findings.with_names(study, warnings), "warning")
    if study.other_model and study.other_validation:
        other = study.other_model, study.other_validation
        yield _paragraphs(findings.about_the_comparison(study, *other))


def _paragraphs(texts: Iterable[str], kind: str = "plain") -> str:
    return "\n".join(f'<p class="{kind}">{escape(text)}</p>' for text in texts)


def _table(caption: str, rows: findings.Rows) -> str:
    lines = [f"<table><caption>{caption}</caption>"]
    for index, row in enumerate(rows):
        tag = "td" if index else "th"
        lines.append(f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>")
    return "\n".join([*lines, "</table>"])
