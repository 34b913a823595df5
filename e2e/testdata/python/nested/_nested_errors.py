from contextlib import contextmanager

from hmz.flows import FlowException


class Mine(FlowException):
    pass


@contextmanager
def raises(kind):
    caught = []
    try:
        yield caught
    except kind as error:
        caught.append(error)
    assert caught, f"no {kind.__name__}"
