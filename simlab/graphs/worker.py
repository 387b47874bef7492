"""A script that runs one graph for `GraphProcess`. It imports nothing of simlab, so that it starts quickly."""

import faulthandler
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

PROVIDERS = ["CPUExecutionProvider"]


def serve(most_bytes: int) -> None:
    """Each request is seconds, and the graph or else its inputs. Each reply is its outputs, or the text of an error."""
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    import onnxruntime

    with suppress(ImportError, ValueError, OSError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    with Path(os.devnull).open("w") as nowhere:
        while requests.peek(1):
            seconds, request = pickle.load(requests)
            faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)  # which ends even a running operator
            try:
                if isinstance(request, bytes):
                    session: Any = None  # so that the last graph's memory does not count against this one
                    session = onnxruntime.InferenceSession(request, options, PROVIDERS, enable_fallback=0)
                    names, reply = [output.name for output in session.get_outputs()], pickle.dumps({})
                else:
                    reply = pickle.dumps(dict(zip(names, session.run(names, request), strict=True)))
            except Exception as error:
                reply = pickle.dumps(str(error) or type(error).__name__)
            faulthandler.cancel_dump_traceback_later()
            replies.write(reply)
            replies.flush()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
