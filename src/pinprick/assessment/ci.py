"""junit.xml and summary.md, by which any CI service can show an assessment."""

import re
from xml.etree import ElementTree

from pinprick.assessment import wording
from pinprick.assessment.record import Record
from pinprick.core.terminal import printable
from pinprick.store.files import MARKDOWN_MARK

MOST_FAILURES = 10


def junit(record: Record) -> bytes:
    """One test case a cell. Without a gate, cells carry their rates and none of them fails."""
    gate = record.gate
    failures = gate.failures if gate else {}
    compared = {d.name: wording.difference(d) for d in gate.differences} if gate else {}
    measured = {cell.name: wording.cell_rate(cell) for cell in record.results}
    suite = ElementTree.Element("testsuite", name="pinprick assess", time=f"{record.seconds:.3f}")

    def add(name: str, output: str, **outcomes: str | None) -> None:
        case = ElementTree.SubElement(suite, "testcase", classname="pinprick", name=printable(name))
        for tag, message in outcomes.items():
            if message:
                ElementTree.SubElement(case, tag, message=printable(message))
        ElementTree.SubElement(case, "system-out").text = printable(output)

    unsound = record.inconclusive or (None if record.complete else "the assessment is incomplete")
    add("verdict", record.verdict, error=unsound or (gate.doubt if gate else None))
    for name in compared | measured:
        output = "; ".join(filter(None, [measured.get(name), compared.get(name)]))
        add(name, output, failure=failures.get(name))
    for name, reason in record.not_tested.items():
        add(name, "", skipped=reason)
    suite.set("tests", str(len(suite)))
    for attribute, tag in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        suite.set(attribute, str(len(suite.findall(f"*/{tag}"))))
    (root := ElementTree.Element("testsuites", name="pinprick")).append(suite)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def markdown(record: Record) -> str:
    lines = [MARKDOWN_MARK, f"### pinprick: {_text(record.model)}", "", _text(record.verdict), ""]
    if record.gate:
        lines += [f"**{_text(wording.gate_line(record) or '')}**", ""]
        failures = list(record.gate.failures.items())[:MOST_FAILURES]
        lines += [*(f"- {_text(name)}: {_text(reason)}" for name, reason in failures), ""]
    for headings, *rows in wording.tables(record):
        table = (headings, ["---"] * len(headings), *rows)
        lines += [*(f"| {' | '.join(map(_text, row))} |" for row in table), ""]
    lines += [f"- Not tested: {_text(f'{a} ({b})')}" for a, b in record.not_tested.items()]
    return "\n".join(lines) + "\n"


def _text(text: str) -> str:
    """Names from the user's files must stay text, and make no link, tag or table cell."""
    return re.sub(r"[\\`*_\[\]<>|&~@]", r"\\\g<0>", " ".join(printable(text).split()))
