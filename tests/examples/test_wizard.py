"""The demo's wizard in headless Chromium, on the demo's own servers and settings.

It leaves a picture of the second step, like that in the docs, in build/wizard.png.
"""

import pytest
from demo.shop import open_shop
from playwright.sync_api import expect

from examples.shop import PREFIX
from harness import BUILD
from harness.browser import chromium
from harness.waiting import PATIENCE

SCREENSHOT = BUILD / "wizard.png"

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def shop():
    with open_shop(PREFIX) as shop:
        shop.database.execute("insert into shop.products values ('teapot', 21.00, 1, 1)")
        yield shop


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(shop, browser):
    shop.database.execute("truncate shop.returns")
    errors, addresses = [], []
    with browser.new_page(viewport={"width": 1008, "height": 600}) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(shop.wizard_url)
        yield page
    assert errors == []
    assert [url for url in addresses if not url.startswith((shop.wizard_url, shop.inbox_url))] == []


def submit(page, button, choice=None):
    if choice:
        page.get_by_role("radio", name=choice).check()
    page.get_by_role("button", name=button).click()


def expect_screen(page, heading):
    expect(page.get_by_role("heading", level=1)).to_have_text(heading)


def start_return(page):
    submit(page, "Start the return", "Teapot")
    expect_screen(page, "What state is the teapot in?")


def history(shop):
    """The elements that the only return's only instance has reached."""
    key = shop.database.value("select id from shop.returns")
    (instance,) = shop.engine.call(
        "GET", "/history/process-instance", processInstanceBusinessKey=key
    )
    order = {"sortBy": "occurrence", "sortOrder": "asc"}
    path = "/history/activity-instance"
    activities = shop.engine.call("GET", path, processInstanceId=instance["id"], **order)
    return [activity["activityId"] for activity in activities]


def test_each_button_leads_to_the_next_form(shop, page):
    start_return(page)
    assert history(shop) == ["requested", "describe-item"]

    submit(page, "See my refund", "Used")
    expect_screen(page, "Here is your refund")
    expect(page.get_by_role("definition")).to_have_text(["€21.00", "-€4.20", "€16.80"])
    assert history(shop)[2:] == ["pause", "assess-refund", "accept-refund"]
    page.mouse.move(0, 0)
    page.screenshot(path=SCREENSHOT)

    submit(page, "Accept the refund")
    expect_screen(page, "All settled")
    expect(page.locator("#requests .status")).to_have_text(["201", "201", "200"])
    assert history(shop)[-1] == "settled"
    assert shop.database.value("select accepted_at is not null from shop.returns")


def test_a_rejected_form_says_why_and_can_be_sent_again(page):
    start_return(page)
    submit(page, "See my refund", "Damaged")
    expect(page.get_by_role("alert")).to_have_text("Please tell us what is damaged.")

    page.get_by_label("Anything we should know?").fill("The spout is chipped")
    submit(page, "See my refund")
    expect_screen(page, "Here is your refund")


def test_a_lost_answer_starts_no_second_process(shop, page):
    lost = []

    def lose_the_answer(route):
        lost.append(route.fetch().status)
        route.abort()

    page.route("**/commands/start-return", lose_the_answer, times=1)
    start_return(page)

    assert lost == [201]
    assert history(shop) == ["requested", "describe-item"]


def test_a_slow_process_is_followed_to_its_next_form(shop, page):
    def wait_briefly(route):
        route.continue_(headers=route.request.headers | {"prefer": "wait=1"})

    start_return(page)
    page.route("**/commands/describe-return", wait_briefly)
    shop.lockstep.ctl("pause", "assess-refund")
    try:
        with page.expect_request("**/waits/*"):
            submit(page, "See my refund")
        expect(page.get_by_role("button")).to_be_disabled()
    finally:
        shop.lockstep.ctl("resume", "assess-refund")
    expect_screen(page, "Here is your refund")
