"""Commands that meet with an accident or a plug-in, each in a process of its own."""

import contextlib
import io
import multiprocessing
import os
import resource
import sys

from assay.cli.main import main

# A fork server imports torch once, so that each victim starts in a moment.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["assay.core.own_process", "assay.workflow.pipeline", "torch._dynamo"])


def signalled(arguments, number, before_writing, occurrence=1):
    """The exit status of a command that gets a signal just before a finished file would take its name."""
    return _finish(_run_until, [str(argument) for argument in arguments], number, before_writing, occurrence)


def short_of_room(arguments, most_bytes):
    """The exit status and stderr of a command that can write no file larger than `most_bytes`."""
    messages = PROCESSES.SimpleQueue()
    return _finish(_run_within, [str(argument) for argument in arguments], most_bytes, messages), messages.get()


def with_packages(arguments, folder):
    """The exit status of a command that also finds what is installed in `folder`."""
    return _finish(_run_beside, [str(argument) for argument in arguments], str(folder))


def _finish(function, *arguments):
    process = PROCESSES.Process(target=function, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def _run_until(arguments, number, file_name, occurrence):
    seen = []

    def watch(event, details):
        if event == "os.rename" and os.path.basename(details[1]) == file_name:
            seen.append(details[1])
            if len(seen) == occurrence:
                os.kill(os.getpid(), number)

    sys.addaudithook(watch)
    sys.exit(main(arguments))


def _run_beside(arguments, folder):
    sys.path.append(folder)
    sys.exit(main(arguments))


def _run_within(arguments, most_bytes, messages):
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    stderr = io.StringIO()
    try:
        with contextlib.redirect_stderr(stderr):
            sys.exit(main(arguments))
    finally:
        messages.put(stderr.getvalue())
