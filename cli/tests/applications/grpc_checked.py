"""Serves gRPC's health check, which says SERVING until the file named in the argument exists.

With `--call ADDRESS`, prints the metadata that reaches it from there.
"""
# mypy: disable-error-code="import"

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc


def check(request: bytes, context: grpc.ServicerContext) -> bytes:
    print("checked")
    return b"\x08\x02" if os.path.exists(sys.argv[1]) else b"\x08\x01"


def names(request: bytes, context: grpc.ServicerContext) -> bytes:
    return " ".join(it.key for it in context.invocation_metadata()).encode()


if sys.argv[1] == "--call":
    channel = grpc.insecure_channel(sys.argv[2], [("grpc.enable_http_proxy", 0)])
    metadata = [("tenant_id", "1"), ("x_real_ip", "192.0.2.66")]
    print(channel.unary_unary("/grpc.health.v1.Health/Names")(b"", 30, metadata).decode())
else:
    methods = {"Check": check, "Names": names}
    handlers = {name: grpc.unary_unary_rpc_method_handler(it) for name, it in methods.items()}
    server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("grpc.health.v1.Health", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"listens on 127.0.0.1:{port}")
    server.wait_for_termination()
