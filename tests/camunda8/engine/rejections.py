"""The ways in which a request is refused."""


class Rejection(Exception):
    """Becomes an application/problem+json reply."""

    def __init__(self, status, title, detail):
        super().__init__(detail)
        self.status = status
        self.title = title


class Violation(Rejection):
    """A refusal that also fails the test: no correct client and no sound test provokes it."""


def invalid_argument(detail):
    return Rejection(400, "INVALID_ARGUMENT", detail)


def not_found(detail):
    return Rejection(404, "NOT_FOUND", detail)


def invalid_state(detail):
    return Rejection(409, "INVALID_STATE", detail)


def malformed(detail):
    return Violation(400, "Bad Request", detail)


def unsupported(what):
    return Violation(501, "Not Implemented", f"the stand-in does not implement {what}")
