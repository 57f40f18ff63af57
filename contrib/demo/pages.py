"""Serves the wizard's files. Any web server would do."""

from demo import FILES
from harness.loopback import LoopbackServer, Request
from harness.web import Reply

USUAL_INBOX = "http://127.0.0.1:8470"
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


class Pages(LoopbackServer):
    def __init__(self, inbox_url: str) -> None:
        self._inbox_url = inbox_url
        self._files = {f"/{file.name}": file for file in (FILES / "wizard").iterdir()}
        self._files["/"] = self._files["/index.html"]
        super().__init__()

    def answer(self, request: Request) -> Reply:
        if not (file := self._files.get(request.target.partition("?")[0])):
            return Reply(status=404)
        text = file.read_text().replace(USUAL_INBOX, self._inbox_url)
        return Reply(text.encode(), {"content-type": CONTENT_TYPES[file.suffix]})
