"""JUnit XML: one test case for each finding. Whatever keeps the exit status from 0 is a failure or an error."""

from __future__ import annotations

from xml.etree import ElementTree

from gpu_doctor.core.results import Finding, Report, Status, Verdict
from gpu_doctor.reports.audit_digest import place
from gpu_doctor.reports.digest import places


def render(report: Report) -> str:
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name=f"gpu-doctor {report.command}", hostname=report.host)
    findings = list(report.findings)
    if report.verdict is Verdict.INCOMPLETE and not any(finding.is_gap for finding in findings):
        why = "the run was interrupted" if report.interrupted else "nothing was examined"
        findings.append(Finding(id="run.complete", status=Status.ERROR, message=why))
    for finding in findings:
        name = finding.id + (f" [{where}]" if (where := _where(finding)) else "")
        case = ElementTree.SubElement(suite, "testcase", classname=finding.id.partition(".")[0], name=name)
        tag = "error" if finding.is_gap else {Status.FAIL: "failure", Status.SKIP: "skipped"}.get(finding.status)
        body = (
            ElementTree.SubElement(case, tag, message=finding.message)
            if tag
            else ElementTree.SubElement(case, "system-out")
        )
        lines = (
            f"{finding.status}: {finding.message}",
            finding.fix and f"Fix: {finding.fix}",
            finding.excerpt,
            *(f"{label}: {text}" for label, text in (() if finding.line else places(finding, report))),
            finding.detail,
        )
        body.text = "\n".join(filter(None, lines))
    suite.attrib |= {"tests": str(len(findings)), "time": str(report.seconds), "timestamp": report.started.rstrip("Z")}
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(suites, encoding="unicode") + "\n"


def _where(finding: Finding) -> str:
    if finding.line:
        return place(finding)
    return " ".join(
        filter(
            None, (finding.host, finding.device, finding.target, finding.package or finding.variable or finding.path)
        )
    )
