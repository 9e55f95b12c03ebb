"""Run an attack again and again, killing it each time, until it ends. Prints the number of kills.

    python killing.py ATTACK SEED

It forks, which is safe only in a fresh process: after Ray has run in one, its forks crash.
"""

import multiprocessing
import os
import signal
import sys
from pathlib import Path

import numpy as np
from helpers import images, linear

import pinprick

DATA = images(24)
OPTIONS = {"eps": "4/255", "budget": 40, "batch_size": 4}


def run_until_killed(attack, lines):
    """Die after so many lines of pinprick have run: mid-transaction, mid-write, anywhere."""

    def count(frame, event, argument):
        nonlocal lines
        file = frame.f_code.co_filename
        if "/pinprick/store/" not in file and "/pinprick/engine/" not in file:
            return None
        if (lines := lines - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return count

    def logged(batch):
        with Path("run.log").open("a") as log:
            log.write(f"{len(batch)}\n")
        return linear(batch)

    sys.settrace(count)
    pinprick.run(logged, DATA, attack=attack, out="run", **OPTIONS)


def main(attack, seed):
    pinprick.run(linear, DATA, attack=attack, out="undisturbed", **OPTIONS)
    rng, kills = np.random.default_rng(int(seed)), 0
    while True:
        arguments = attack, int(rng.integers(1, 9000 + 100 * kills))
        child = multiprocessing.get_context("fork").Process(target=run_until_killed, args=arguments)
        child.start()
        child.join()
        if child.exitcode != -signal.SIGKILL:
            print(kills)
            sys.exit(child.exitcode)
        kills += 1


if __name__ == "__main__":
    main(*sys.argv[1:])
