"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from gpu_doctor import __version__
from gpu_doctor.core.results import Finding, Report, Status
from gpu_doctor.core.wording import first_paragraph

_LEVELS = {Status.FAIL: "error", Status.WARN: "warning", Status.INFO: "note"}


def render(report: Report) -> str:
    findings = [each if each.id.startswith("audit.") else _in_image(each, report) for each in report.findings]
    results = [finding for finding in findings if finding.path and finding.status in _LEVELS]
    index = {rule: number for number, rule in enumerate(dict.fromkeys(finding.id for finding in results))}
    gaps = [finding for finding in report.findings if finding.is_gap]
    run = {
        "tool": {
            "driver": {"name": "gpu-doctor", "version": __version__, "rules": [_rule(rule, report) for rule in index]}
        },
        "invocations": [
            {
                "executionSuccessful": not gaps and not report.interrupted,
                "toolExecutionNotifications": [{"level": "error", **_described(finding)} for finding in gaps],
            }
        ],
        "results": [_result(finding, index[finding.id]) for finding in results],
    }
    return (
        json.dumps({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
        + "\n"
    )


def _in_image(finding: Finding, report: Report) -> Finding:
    """Code scanning wants a relative path for every result, so a problem with no file is placed on the image."""
    if not finding.fingerprint:
        return replace(finding, path=None)
    step = f" (from `{finding.step}`)" if finding.step else ""
    path = (finding.path or report.summary.get("source", "image")).lstrip("/")
    return replace(finding, path=path, message=f"{finding.target}: {finding.message}{step}")


def _rule(rule: str, report: Report) -> dict[str, Any]:
    text = report.rules.get(rule) or rule
    return {
        "id": rule,
        "shortDescription": {"text": first_paragraph(text)},
        "fullDescription": {"text": " ".join(text.split())},
    }


def _described(finding: Finding) -> dict[str, Any]:
    text = finding.message + (f". Fix: {finding.fix}" if finding.fix else "")
    # In SARIF's messages, square brackets make links.
    described: dict[str, Any] = {"message": {"text": text.replace("[", "\\[").replace("]", "\\]")}}
    if finding.path:
        region = {"startLine": finding.line or 1, **({"snippet": {"text": finding.excerpt}} if finding.excerpt else {})}
        described["locations"] = [
            {"physicalLocation": {"artifactLocation": {"uri": quote(finding.path)}, "region": region}}
        ]
    return described


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    result = {"ruleId": finding.id, "ruleIndex": rule_index, "level": _LEVELS[finding.status], **_described(finding)}
    result["partialFingerprints"] = {"gpuDoctor/v1": finding.fingerprint}
    if finding.impact:
        result["properties"] = {"impact": finding.impact}
    if finding.waiver:
        result["suppressions"] = [{"kind": "external", "justification": finding.waiver}]
    return result
