"""lockstepctl deploy."""

from harness.models import Process, Task


def test_deploy_makes_a_version_only_of_what_changed(app, engine, lockstep):
    first, second = app.name("first"), app.name("second")
    lockstep.ctl("deploy", app.model_file(Process(first, [])), app.model_file(Process(second, [])))

    results = lockstep.ctl_json(
        "deploy", app.model_file(Process(first, [])), app.model_file(Process(second, [Task("x")]))
    )

    assert [result["processes"] for result in results] == [
        [{"process": first, "version": 1}],
        [{"process": second, "version": 2}],
    ]
    assert engine.finished(engine.start(first))


def test_deploy_passes_on_what_the_engine_dislikes(app, lockstep, proxy):
    path = app.model_file(Process(app.name("model"), []))
    path.write_text(path.read_text().replace('targetRef="end1"', 'targetRef="nowhere"'))

    complaint = lockstep.ctl("deploy", path, expect=1).stderr

    assert proxy.seen()[-1].reply.json["detail"].splitlines()[0] in complaint
