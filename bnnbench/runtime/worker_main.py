"""The program that a worker process runs: pickled tasks in, progress and results out."""

import os
import pickle
import shutil
import signal
import sys
import threading
import time


def _die_with(parent: int, folders: list[str]) -> None:
    """A killed parent cannot clean up, so remove its files and end this whole process group."""
    while os.getppid() == parent:
        time.sleep(0.1)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def main(parent: int, own_folder: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not corrupt the replies
    sending = threading.Lock()
    folders = [own_folder]
    watchdog = threading.Thread(target=_die_with, args=(parent, folders))
    watchdog.start()

    def send(kind: str, value: object) -> None:
        with sending:
            replies.write(pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL))
            replies.flush()

    try:
        while True:
            task, environment, folders[1:] = pickle.load(sys.stdin.buffer)
            os.environ.clear()
            os.environ.update(environment)
            try:
                send("result", task(lambda steps: send("progress", steps)))
            except Exception as error:
                send("error", error)
            del task  # its folders stay on the list, since a fit goes on using them between its tasks
    except (EOFError, BrokenPipeError):
        watchdog.join()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
