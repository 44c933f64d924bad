"""`python3 -m mock_model`, from the scripts folder, serves until it is interrupted."""

import argparse
import contextlib

import mock_model

from .server import KEY, Server

parser = argparse.ArgumentParser(description=mock_model.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--port", type=int, default=0, help="default: any free one")
with Server(parser.parse_args().port) as server, contextlib.suppress(KeyboardInterrupt):
    print(f"{server.url} takes the key {KEY}", flush=True)
    server.serve_forever()
