"""With no argument, serves gRPC. With an address, makes each kind of call and prints the results.

With `cancel` after the address, opens quiet streams and cancels them.
"""
# mypy: disable-error-code="import"

import queue
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc


def echo(request: bytes, context: grpc.ServicerContext) -> bytes:
    context.set_trailing_metadata([it for it in context.invocation_metadata() if it.key == "note-bin"])
    return request


def refuse(request: bytes, context: grpc.ServicerContext) -> None:
    context.abort(grpc.StatusCode.NOT_FOUND, "no such thing: é")


def count_and_fail(request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
    yield from (b"1", b"2", b"3")
    context.abort(grpc.StatusCode.DATA_LOSS, "after three")


def watch(request: object, context: grpc.ServicerContext) -> Iterator[bytes]:
    """Says one thing, and then keeps its thread until the call is cancelled."""
    ended = threading.Event()
    context.add_callback(ended.set)
    context.add_callback(lambda: print("a watch ended"))
    yield b"watching"
    ended.wait()


silent_calls = threading.Semaphore(0)


def stay_silent(request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
    """Like `watch`, but does not even send its head."""
    messages = watch(request, context)
    next(messages)
    silent_calls.release()
    yield from messages


def serve() -> None:
    methods = {
        "Echo": grpc.unary_unary_rpc_method_handler(echo),
        "Refuse": grpc.unary_unary_rpc_method_handler(refuse),
        "Count": grpc.unary_stream_rpc_method_handler(count_and_fail),
        "Sum": grpc.stream_unary_rpc_method_handler(lambda parts, _: b"%d" % sum(map(len, parts))),
        "Chat": grpc.stream_stream_rpc_method_handler(lambda lines, _: map(bytes.upper, lines)),
        "Watch": grpc.unary_stream_rpc_method_handler(watch),
        "Silent": grpc.unary_stream_rpc_method_handler(stay_silent),
        "AwaitSilent": grpc.unary_unary_rpc_method_handler(lambda *_: b"%d" % silent_calls.acquire(timeout=20)),
        "WatchBoth": grpc.stream_stream_rpc_method_handler(watch),
    }
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("T", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"listens on 127.0.0.1:{port}")
    server.wait_for_termination()


def print_failure(call: Callable[[], object]) -> None:
    try:
        call()
    except grpc.RpcError as error:
        print(error.code().name, error.details())


def make_calls(address: str) -> None:
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    large = bytes(range(256)) * 8000
    answer, call = channel.unary_unary("/T/Echo").with_call(large, 30, [("note-bin", b"\0\xff")])
    print(answer == large, dict(call.trailing_metadata()))

    print_failure(lambda: channel.unary_unary("/T/Refuse")(b"", 30))
    print_failure(lambda: channel.unary_unary("/T/Missing")(b"", 30))
    print_failure(lambda: list(map(print, channel.unary_stream("/T/Count")(b"", 30))))
    print(channel.stream_unary("/T/Sum")(iter([b"x" * 10_000] * 100), 30))

    # Each line is sent only after the answer to the one before, so nothing may be held back.
    lines: queue.Queue[bytes] = queue.Queue()
    answers = channel.stream_stream("/T/Chat")(iter(lines.get, b""), 30)
    for line in (b"ping", b"pong"):
        lines.put(line)
        print(next(answers))
    lines.put(b"")
    print(list(answers), answers.code().name)


def cancel_streams(address: str) -> None:
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    nothing: queue.Queue[bytes] = queue.Queue()
    for _ in range(6):
        for call in (
            channel.unary_stream("/T/Watch")(b"", 20),
            channel.stream_stream("/T/WatchBoth")(iter(nothing.get, b""), 20),
        ):
            next(call)
            call.cancel()
        call = channel.unary_stream("/T/Silent")(b"", 600)
        assert channel.unary_unary("/T/AwaitSilent")(b"", 30) == b"1"
        call.cancel()


if sys.argv[2:] == ["cancel"]:
    cancel_streams(sys.argv[1])
elif len(sys.argv) > 1:
    make_calls(sys.argv[1])
else:
    serve()
