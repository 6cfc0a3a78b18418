"""Run a command as several processes of one job on this machine, joined over the loopback interface.

python scripts/launch_local.py 2 jaxca train corpus.txt -o model --distributed
"""

import argparse
import os
import signal
import socket
import subprocess
import sys


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("processes", type=int)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if arguments.processes < 1 or "--distributed" not in arguments.command:
        parser.error("give a number of processes, and a command with --distributed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def start(index: int) -> subprocess.Popen[bytes]:
        job = {"JAX_COORDINATOR_ADDRESS": address, "JAX_NUM_PROCESSES": str(arguments.processes)}
        own = {"JAX_PROCESS_ID": str(index), "JAX_LOCAL_DEVICE_IDS": str(index)}  # one GPU each, where there are any
        return subprocess.Popen(arguments.command, env=os.environ | job | own)

    processes = [start(index) for index in range(arguments.processes)]
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to them as well
    signal.signal(signal.SIGTERM, lambda *_: [process.terminate() for process in processes])
    statuses = [process.wait() for process in processes]
    return max(128 - status if status < 0 else status for status in statuses)


if __name__ == "__main__":
    sys.exit(main())
