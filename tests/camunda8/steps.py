"""What the stand-in's own tests do again and again."""

from pathlib import Path

from camunda8 import Problem
from harness.models import Process, Task

MODELS = Path(__file__).parent / "models"
ONE_TASK = Process("one", [Task("work")])


def launch(client, model=ONE_TASK, **variables):
    """Deploys and starts a Process, or the model of that name in models/."""
    if isinstance(model, Process):
        client.deploy(model)
        return client.start(model.key, variables)
    client.deploy_file(f"{model}.bpmn", (MODELS / f"{model}.bpmn").read_bytes())
    return client.start(model, variables)


def take(client, job_type="work", **options):
    (job,) = client.activate(job_type, **options)
    return job


def refusal(action, *arguments, **options):
    """The status that the action was refused with, or None."""
    try:
        action(*arguments, **options)
    except Problem as problem:
        return problem.status
    return None


def answer(client, job, verb="completion", **body):
    return refusal(client.call, "POST", f"/jobs/{job['jobKey']}/{verb}", body)


def update(client, job, **changeset):
    return refusal(client.call, "PATCH", f"/jobs/{job['jobKey']}", {"changeset": changeset})
