import threading

import pytest

import engine_plugin as ep
from engine_plugin.core.callbacks import CallbackQueue
from engine_plugin.core.events import EventBus


@pytest.fixture
def bus():
    bus = EventBus(CallbackQueue(lambda error: bus.report(error)))
    return bus


def test_a_listener_hears_at_once_on_the_publishing_thread_and_a_handler_in_the_next_frame(bus):
    heard = []
    stop = bus.listen("news", lambda text: heard.append(("listener", text, threading.current_thread())))
    bus.on("news", lambda text: heard.append(("handler", text, threading.current_thread())), ["news"])
    (other := threading.Thread(target=bus.publish, args=("news", "first"))).start()
    other.join()
    assert heard == [("listener", "first", other)]
    stop()
    bus.publish("news", "second")
    bus.callbacks.run()
    assert heard[1:] == [("handler", text, threading.current_thread()) for text in ("first", "second")]


def test_a_posted_event_reaches_a_handler_that_is_added_before_the_frame(bus):
    bus.post(event := ep.Event("progress"))
    bus.on("progress", (heard := []).append, ["progress"])
    bus.callbacks.run()
    assert heard == [event]


def test_an_error_is_told_once_and_is_logged_only_if_nothing_handles_it(bus, caplog):
    unhandled, handled = ep.ModelError("First."), ep.ModelError("Second.")
    bus.report(unhandled)
    bus.on("error", (heard := []).append, ["error"])
    for error in (unhandled, handled, handled):
        bus.report(error)
    assert ([event.error for event in heard], caplog.messages) == ([handled], ["First."])
