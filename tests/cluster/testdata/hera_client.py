"""Drives a server with Hera, as its users do. Arguments: the address, a token and a namespace."""

import sys
import time
from collections.abc import Callable

from hera.exceptions import AlreadyExists, NotFound
from hera.shared import global_config
from hera.workflows import (
    DAG,
    CronWorkflow,
    Parameter,
    RetryStrategy,
    Steps,
    Workflow,
    WorkflowsService,
    WorkflowTemplate,
    models,
    script,
)

global_config.host, global_config.token, global_config.namespace = sys.argv[1:]
global_config.image = "python:3.11"
service = WorkflowsService()


@script()
def generate(count: int) -> None:
    import json

    print(json.dumps([{"number": number} for number in range(count)]))


@script(retry_strategy=RetryStrategy(limit="2"))
def square(number: int, attempt: int) -> None:
    if number == 2 and attempt == 0:
        raise SystemExit("the first attempt fails")
    print(number * number)


@script()
def total(squares: list[int]) -> None:
    print(sum(squares))


@script()
def sleep() -> None:
    import time

    time.sleep(600)


def wait_until(what: str, holds: Callable[[], object]) -> None:
    give_up_at = time.monotonic() + 240
    while not holds():
        assert time.monotonic() < give_up_at, f"gave up waiting until {what}"
        time.sleep(0.5)


def status_of(name: str) -> models.WorkflowStatus:
    return service.get_workflow(name).status


def deploy() -> None:
    with WorkflowTemplate(name="squares", entrypoint="main", arguments=[Parameter(name="count", value="1")]) as template:
        with DAG(name="main"):
            numbers = generate(arguments={"count": "{{workflow.parameters.count}}"})
            squares = square(with_param=numbers.result, arguments={"number": "{{item.number}}", "attempt": "{{retries}}"})
            numbers >> squares >> total(arguments={"squares": squares.result})
    template.lint()
    template.create()
    try:
        template.create()
        raise AssertionError("a template was created twice")
    except AlreadyExists:
        template.update()


def schedule() -> None:
    reference = models.WorkflowTemplateRef(name="squares")
    cron = CronWorkflow(name="minutely", workflow_template_ref=reference, concurrency_policy="Forbid", schedules=["* * * * *"])
    cron.create()
    cron.update()


def trigger() -> None:
    reference = models.WorkflowTemplateRef(name="squares")
    run = Workflow(generate_name="run-", workflow_template_ref=reference, arguments={"count": "4"}).create(wait=True, poll_interval=1)
    assert run.status.phase == "Succeeded", run.status.message
    pods = [node for node in run.status.nodes.values() if node.type == "Pod"]
    assert sorted(node.phase for node in pods if node.template_name == "square") == ["Failed"] + ["Succeeded"] * 4, pods
    assert [node.inputs.parameters[0].value for node in pods if node.template_name == "total"] == ["[0,1,4,9]"], pods


def suspend_and_terminate() -> None:
    with Workflow(name="long", entrypoint="main", suspend=True) as workflow:
        with Steps(name="main"):
            sleep()
    workflow.create()
    assert service.get_workflow("long").spec.suspend
    service.resume_workflow("long", models.WorkflowResumeRequest())
    wait_until("its pod runs", lambda: any(n.type == "Pod" and n.phase == "Running" for n in (status_of("long").nodes or {}).values()))
    assert service.suspend_workflow("long", models.WorkflowSuspendRequest()).spec.suspend
    service.terminate_workflow("long", models.WorkflowTerminateRequest())
    ended = workflow.wait(poll_interval=1).status
    assert ended.phase == "Failed" and "Terminate" in ended.message, ended
    service.delete_workflow("long")


def check_schedule() -> None:
    def scheduled_phases() -> list[str]:
        runs = service.list_workflows(label_selector="workflows.argoproj.io/cron-workflow=minutely").items or []
        return [run.status.phase for run in runs]

    wait_until("a scheduled run has succeeded", lambda: "Succeeded" in scheduled_phases())
    assert service.suspend_cron_workflow("minutely", models.CronWorkflowSuspendRequest()).spec.suspend
    service.delete_cron_workflow("minutely")
    try:
        service.get_cron_workflow("minutely")
        raise AssertionError("a deleted cron was found")
    except NotFound:
        pass


deploy()
schedule()
trigger()
suspend_and_terminate()
check_schedule()
print("done")
