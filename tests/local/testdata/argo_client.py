"""Drives a server with Argo's Python client. Arguments: the server's address and a token."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from argo.workflows import client as argo
from urllib3 import HTTPResponse

NAMESPACE = "default"


def workflow_spec(script: str) -> argo.V1alpha1WorkflowSpec:
    container = argo.V1Container(name="main", image="busybox", command=["sh", "-c", script])
    return argo.V1alpha1WorkflowSpec(entrypoint="main", templates=[argo.V1alpha1Template(name="main", container=container)])


def results(stream: HTTPResponse) -> Iterator[dict[str, Any]]:
    for line in stream:
        yield json.loads(line)["result"]


def finish(workflows: argo.WorkflowServiceApi, name: str) -> argo.V1alpha1Workflow:
    watch = workflows.watch_workflows(NAMESPACE, list_options_field_selector=f"metadata.name={name}", _preload_content=False)
    next(change for change in results(watch) if change["object"]["status"]["finishedAt"])
    watch.close()
    return workflows.get_workflow(NAMESPACE, name)


def run_workflow(api: argo.ApiClient) -> None:
    workflows, archive = argo.WorkflowServiceApi(api), argo.ArchivedWorkflowServiceApi(api)
    manifest = argo.V1alpha1Workflow(metadata=argo.V1ObjectMeta(generate_name="python-"), spec=workflow_spec("echo hello; false"))
    workflows.lint_workflow(NAMESPACE, argo.V1alpha1WorkflowLintRequest(workflow=manifest))
    created = workflows.create_workflow(NAMESPACE, argo.V1alpha1WorkflowCreateRequest(workflow=manifest))
    name: str = created.metadata.name
    status = finish(workflows, name).status
    assert (status.phase, status.nodes[name].outputs.exit_code) == ("Failed", "1"), status
    log = workflows.workflow_logs(NAMESPACE, name, log_options_container="main", _preload_content=False)
    assert [line["content"] for line in results(log)] == ["hello"]

    workflows.retry_workflow(NAMESPACE, name, argo.V1alpha1WorkflowRetryRequest())
    assert finish(workflows, name).status.phase == "Failed"
    assert [item.metadata.name for item in workflows.list_workflows(NAMESPACE).items] == [name]
    workflows.delete_workflow(NAMESPACE, name)
    assert not workflows.list_workflows(NAMESPACE).items
    assert [item.metadata.name for item in archive.list_archived_workflows().items] == [name]
    assert archive.get_archived_workflow(created.metadata.uid).status.phase == "Failed"


def run_template(api: argo.ApiClient) -> None:
    workflows, templates = argo.WorkflowServiceApi(api), argo.WorkflowTemplateServiceApi(api)
    manifest = argo.V1alpha1WorkflowTemplate(metadata=argo.V1ObjectMeta(name="stored"), spec=workflow_spec("false"))
    stored = templates.create_workflow_template(NAMESPACE, argo.V1alpha1WorkflowTemplateCreateRequest(template=manifest))
    stored.spec = workflow_spec("true")
    templates.update_workflow_template(NAMESPACE, "stored", argo.V1alpha1WorkflowTemplateUpdateRequest(template=stored))
    request = argo.V1alpha1WorkflowSubmitRequest(resource_kind="WorkflowTemplate", resource_name="stored")
    assert finish(workflows, workflows.submit_workflow(NAMESPACE, request).metadata.name).status.phase == "Succeeded"
    templates.delete_workflow_template(NAMESPACE, "stored")
    try:
        templates.get_workflow_template(NAMESPACE, "stored")
    except argo.ApiException as error:
        assert (error.status, json.loads(error.body)["code"]) == (404, 5), error
    else:
        raise AssertionError("a deleted template was found")


def main(server: str, token: str) -> None:
    api = argo.ApiClient(argo.Configuration(host=server), header_name="Authorization", header_value=f"Bearer {token}")
    assert argo.InfoServiceApi(api).get_version().version
    run_workflow(api)
    run_template(api)
    print("done")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
