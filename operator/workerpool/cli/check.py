import json
from enum import StrEnum
from typing import Annotated

import typer

from workerpool.api.units import count
from workerpool.cli.failure import Failure
from workerpool.cli.files import Files, read_objects
from workerpool.cli.quantities import Output, OutputOption
from workerpool.cli.text import printable, say


class Rule(StrEnum):
    wrapper = "wrapper"
    framework_timeout = "framework-timeout"
    sidecar = "sidecar"
    prestop = "prestop"
    safe_to_evict = "safe-to-evict"
    autoscaler = "autoscaler"


def check(
    files: Files,
    skip: Annotated[
        list[Rule] | None, typer.Option(metavar="RULE", help=f"Leave out any of: {', '.join(Rule)}. May be repeated.")
    ] = None,
    output: OutputOption = Output.text,
) -> None:
    """Validate WorkerPools offline, and find what breaks drains.

    Exits with 1 if there is a finding.
    """
    from workerpool.adoption.checks import review

    result = review(read_objects(files))
    if not result.pools:
        raise Failure("there is no WorkerPool in the files. To make one from a ScaledObject, use `workerpool import`")
    findings = [finding for finding in result.findings if finding.rule not in (skip or ())]
    if output is Output.json:
        report = {"pools": result.pools, "findings": [vars(each) for each in findings], "unchecked": result.unchecked}
        print(json.dumps(report, indent=2))
    else:
        for each in findings:
            print(printable(f"{each.file}:{each.line}: {each.object}: {each.field}"))
            print(printable(f"  {each.problem} [{each.rule}]"), printable(f"  fix: {each.fix}"), sep="\n")
        say(*result.unchecked)
        verdict = count(len(findings), "finding") if findings else "no findings"
        print(f"{count(result.pools, 'WorkerPool')} checked: {verdict}")
    if findings:
        raise typer.Exit(1)
