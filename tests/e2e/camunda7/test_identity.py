"""What tells one worker, job or instance from another on Camunda 7."""

from harness.proxy import drop, rewrite
from harness.waiting import wait_for_value


def test_no_worker_id_is_used_twice_even_when_a_reused_connection_dies(app, proxy):
    lost = proxy.on_reply(lambda each: proxy.fetch(each) and each.reused_connection, drop, times=2)
    work = app.serve(lock="2s")
    wait_for_value(lambda: len(lost.hits), 2)

    work.run()

    workers = [proxy.wire.worker(fetch) for fetch in proxy.seen(proxy.fetch)]
    assert len(set(workers)) == len(workers)


def test_the_business_key_is_the_business_id_unless_a_variable_is_named(app, db):
    named = app.add(name="named", business_id="orderId")
    plain = app.serve()

    for work in (plain, named):
        work.run({"orderId": "variable"}, business_key="key")

    assert db.column("select business_id from effects order by id") == ["key", "variable"]


def test_old_ids_under_another_business_key_are_an_incident(app, lockstep, proxy):
    work = app.add(lock="1s")
    work.commit_unreported(business_key="order-1")
    proxy.on_reply(proxy.delivery, rewrite(b"order-1", b"order-2"), times=None)

    lockstep.start()

    work.wait_for_incident()
    assert app.attempts() == 1
