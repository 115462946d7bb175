"""The "Your data" study as a script. A user's text enters it only through `repr`."""

from collections.abc import Iterator, Mapping
from typing import Any

from kalmanlab.studies.data.protection import DataProtection
from kalmanlab.studies.data.sources import RESHAPERS
from kalmanlab.system import System

_ERRORS = "from kalmanlab.errors import EXPECTED_ERRORS"
_STUDY = "from kalmanlab.studies import DataStudy"

_SAVE = '''
def save(result, name):
    """A file of this name may be in use, so it is never replaced."""
    free, copies = name, 1
    while Path(free).exists():
        copies += 1
        free = name.replace(".json", f"-{copies}.json")
    kl.save(result, free)
    print(f"Wrote {free}" if free == name else f"{name} exists: this run's is {free}")

'''

_PROMISE = """
for name, r2 in (policy.promised_private | policy.promised_public).items():
    low, high = (policy.private_range | policy.public_range)[name]
    who = "An attack on" if name in policy.private else "The release of"
    print(f"{who} {name!r} is promised an R² of {r2:.2f}, from {low:.2f} to {high:.2f}")"""

_PUBLISH = """
# Averaging two releases of the same rows removes the noise, so a release is never replaced.
# For rows that keep coming, use policy.stream() or `kalmanlab apply --state`: neither sends a
# row twice.
if Path("released.csv").exists():
    print("released.csv exists, and was left as it is: publish one release of these rows only.")
else:
    contents = kl.table_to_csv(policy.apply(table))  # no seed: it would let the noise be removed
    with open("released.csv", "xb") as file:
        file.write(contents)
    print("Wrote released.csv")"""


def script(study: DataProtection) -> str:
    """The whole job. The release comes first, since it needs no model, which may be refused."""
    parts = [_reading(study)]
    if study.protecting:
        parts.append(_protecting(study))
    if study.outputs:
        parts.append(_modelling(study))
    return "\n\n".join("\n".join(lines) for lines in parts) + "\n"


def excerpt(study: DataProtection, step: str) -> str:
    """Python that prints one step's sentence and figures. It writes no file."""
    lines = ["import kalmanlab as kl"] * (study.table is not None or study.saved is not None)
    lines += [_ERRORS, _STUDY, ""]
    keywords = []
    if study.table is not None:
        lines += ["# Run this in the folder that holds the data.", *_reading_the_file(study)]
        keywords += ["table=table,"] + [f"roles={study.roles!a},"] * bool(study.roles)
    if study.saved is not None:
        keywords.append(f"saved=kl.load({study.saved_name!a}),")
    defaults = {name: study.param[name].default for name in study.settings()}
    defaults |= study.saved_settings
    keywords += [f"{n}={value!a}," for n, value in study.settings().items() if value != defaults[n]]
    lines += ["study = DataStudy(", *(f"    {each}" for each in keywords), ")"]
    lines += ["print(study.step_summary)", "try:"]
    lines += [f"    print({each})" for each in _figures(study, step)]
    lines += ["except EXPECTED_ERRORS as refusal:", "    print(refusal)"]
    return "\n".join(lines).replace("DataStudy(\n)", "DataStudy()") + "\n"


def _figures(study: DataProtection, step: str) -> list[str]:
    if step == "downloads":
        return ["study.verdict" if study.protecting else "study.validation"]
    compared = study.other_order or isinstance(study.saved, System)
    return {
        "file": ["study.recording.head()", '*study.sampling["notes"]'],
        "columns": ["study.column_roles", '"Training rows, from 0:", study.training_rows'],
        "model": ["study.fit", "study.validation", *["study.other_validation"] * bool(compared)],
        "responses": ['"Poles:", study.fit.dynamics.poles()', "study.characteristics"],
        "publish": ["study.policy", "study.audit"],
    }[step]


def _keywords(options: Mapping[str, Any]) -> str:
    return "".join(f", {name}={value!a}" for name, value in options.items())


def _reading(study: DataProtection) -> Iterator[str]:
    rows = study.training_rows
    yield '"""Repeat what was chosen in Kalman Lab. Run it in the folder that holds the data."""\n'
    yield from ["from dataclasses import replace"] * (study.protecting and _tightens(study))
    yield "from pathlib import Path\n\nimport kalmanlab as kl"
    yield from [_ERRORS] * (study.protecting and not _tightens(study))
    if study.table is not None:
        yield from ["", _SAVE, *_reading_the_file(study)]
    elif study.example == "office":
        yield from ["", _SAVE, f"table = kl.example_table(seed={study.seed})"]
    else:
        yield from [_STUDY, "", _SAVE]
        yield f"table = DataStudy(example={study.example!a}, seed={study.seed}).recording"
    yield f"training, held_out = table[{rows.start}:{rows.stop}], table[{rows.stop}:]"


def _reading_the_file(study: DataProtection) -> Iterator[str]:
    attrs = study.recording.attrs
    name, options = attrs.get("file", "table.csv"), attrs.get("options", {})
    yield f"table = kl.read_table({name!a}{_keywords(options)})"
    for remedy, keywords in attrs.get("reshaping", {}).items():
        yield f"table = kl.{RESHAPERS[remedy].__name__}(table{_keywords(keywords)})"


def _modelling(study: DataProtection) -> Iterator[str]:
    def channels(block: str) -> str:
        return f"{block}[outputs]" + (f", {block}[inputs]" if study.inputs else "")

    yield f"outputs = {study.outputs!a}"
    if study.inputs:
        yield f"inputs = {study.inputs!a}"
    yield f"fit = kl.identify({channels('training')}{_keywords(study._fit_options)})"
    if study.order:
        yield f"fit = fit.with_order({study.order})"
    yield f"test = held_out[:{study._VALIDATION_ROWS}]"
    yield f"check = kl.validate(fit.system, {channels('test')})"
    yield 'print("Order", fit.order, "simulates", check.simulation_fit, "% of the held-out rows")'
    if study.inputs:
        yield "print(kl.characteristics(fit))"
    if isinstance(study.saved, System):
        yield f"other = kl.load({study.saved_name!a})  # your saved model"
    elif study.other_order:
        yield f"other = fit.with_order({study.other_order}).system"
    if isinstance(study.saved, System) or study.other_order:
        yield f'print("The other model:", kl.validate(other, {channels("test")}).simulation_fit)'
    yield 'save(fit.system, "model.json")'


def _tightens(study: DataProtection) -> bool:
    return study.tighten and study.adjustable


def _protecting(study: DataProtection) -> Iterator[str]:
    units = {"units": study._audit_units} if study._audit_units else {}
    blocks = f"policy, training, held_out{_keywords({'rivals': True, 'seed': study.seed} | units)}"
    saved, tightens = study.saved_policy, _tightens(study)
    redesigns = saved is not None and study.adjustable and study.hide != saved.hide
    if saved is None:
        yield "policy = kl.protect_table(\n    training,"
        yield from (f"    {role}={names!a}," for role, names in study._policy_roles.items())
        yield f"    hide={study.hide!a},\n)"
    else:
        yield f"# Its public columns are {[*saved.public]!a}, and it hides {[*saved.private]!a}."
        yield f"policy = kl.load({study.saved_name!a})  # your saved policy"
    if redesigns:
        yield f"policy = policy.redesign({study.hide!a})"
    if tightens:
        yield f"tightening = kl.tighten_policy({blocks})"
        yield "policy = replace(tightening.policy, hide=policy.hide)  # the target stays yours"
    if saved is None:
        yield 'save(policy, "policy.json")'
    elif redesigns or tightens:
        yield 'save(policy, "changed-policy.json")'
    yield _PROMISE
    if tightens:
        yield "print(tightening)"
    else:
        yield f"try:\n    print(kl.audit_table({blocks}))"
        yield 'except EXPECTED_ERRORS as refusal:\n    print("Not audited:", refusal)'
    yield _PUBLISH
