"""The steps of the "Your data" study, and the sentence that reads each."""

import math
from collections.abc import Callable

from kalmanlab.errors import EXPECTED_ERRORS
from kalmanlab.studies.data import findings, privacy
from kalmanlab.studies.data.findings import short
from kalmanlab.studies.data.protection import DataProtection
from kalmanlab.words import counted, listed, number, quoted

STEPS = {
    "File": "file",
    "Columns": "columns",
    "Model it": "model",
    "Its responses": "responses",
    "Publish it": "publish",
    "Downloads": "downloads",
}

_MOST_NAMED = 3
_NOTHING_TO_HIDE = "No column has the role Hide, so there is no release. Give one that role first."


def sentence(study: DataProtection, step: str) -> str:
    """If the step has no result it says so, and leaves the cause to that result's own error."""
    write, otherwise = _SENTENCES[step]
    try:
        return write(study)
    except EXPECTED_ERRORS:
        return otherwise


def _of_the_file(study: DataProtection) -> str:
    dt = study.sampling["dt"]
    if dt is None:
        return f"{findings.size_of_the_table(study)} It has no step of time, so rows are counted."
    return f"{findings.size_of_the_table(study)} The rows are {study.timeline.duration(dt)} apart."


def _of_the_columns(study: DataProtection) -> str:
    def names(*roles: str) -> str:
        return listed([*map(quoted, study._named(*roles))], _MOST_NAMED)

    model = "A model needs a column with the role Output."
    if outputs := study.outputs:
        what = quoted(outputs[0]) if len(outputs) == 1 else counted(len(outputs), "output")
        causes = names("input", "private") if study.inputs else "the past alone"
        model = f"A model would explain {what} from {causes}."
    roles = study._policy_roles
    if study.roles_are_fixed:
        return f"{model} The saved policy sets these roles."
    if not (roles["public"] and roles["private"]):
        return f"{model} A release needs one to Publish and one to Hide.{_of_the_text(study)}"
    shown, hidden = names("public", "public label"), names("private", "private sensor")
    return f"{model} A release would publish {shown} and hide {hidden}."


def _of_the_text(study: DataProtection) -> str:
    kinds, time = study.recording.dtypes.items(), study.sampling["time"]
    if not (text := [quoted(name) for name, dtype in kinds if dtype.kind == "O" and name != time]):
        return ""
    return (
        f" Text can have no role: to use {listed(text, _MOST_NAMED)}, write numbers, or yes and no."
    )


def _of_the_responses(study: DataProtection) -> str:
    if not study.inputs:
        order = study.fit.order
        return f"With no input, this model of order {order} has poles, but no step response."
    (i, j), found = study.shown_path, study.characteristics
    cause, effect = study.inputs[j], study.outputs[i]
    step = f"In the model, a step of {_amount(study, 1, cause)} in {quoted(cause)}"
    gain, settling = found.gain[i, j], found.settling_time[i, j]
    if not math.isfinite(gain):
        return f"{step} leaves {quoted(effect)} with no steady value."
    moves = f"{step} changes {quoted(effect)} by {_amount(study, gain, effect)}"
    if not (math.isfinite(settling) and settling):
        return f"{moves}."
    return f"{moves}. It settles to within 2% in {study.timeline.duration(settling)}."


def _amount(study: DataProtection, value: float, column: object) -> str:
    return f"{number(value)} {short(study.units.get(column, ''))}".strip()


def _of_the_release(study: DataProtection) -> str:
    if not study.protecting:
        return _NOTHING_TO_HIDE
    try:
        return privacy.audited(study)
    except EXPECTED_ERRORS:
        return privacy.unaudited(study)


def _of_the_downloads(study: DataProtection) -> str:
    return _of_the_release(study) if study.protecting else findings.summary(study)


_SENTENCES: dict[str, tuple[Callable[[DataProtection], str], str]] = {
    "file": (_of_the_file, "There is no table yet."),
    "columns": (_of_the_columns, "The columns have no roles yet."),
    "model": (findings.summary, "There is no tested model yet."),
    "responses": (_of_the_responses, "There are no responses yet."),
    "publish": (_of_the_release, "There is no release yet."),
    "downloads": (_of_the_downloads, "There is no checked result yet."),
}
