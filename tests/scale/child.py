"""The `jaxca` command with small blocks and shards, and with the mishap that the variable MISHAP describes."""

import itertools
import json
import os
import resource

import jax

from jaxca import JaxcaError
from jaxca.cli.main import main
from jaxca.data import corpus
from jaxca.data.read import limits
from jaxca.embed import encoder
from jaxca.runtime import progress
from jaxca.storage import files, folder
from jaxca.train import snapshots

corpus.BLOCK_TOKENS = 125
limits.BLOCK_CHARS = 2500
limits.SHARD_CHARS = 5000
encoder.LEAST_ACCELERATED = 0
mishap = json.loads(os.environ.get("MISHAP", "{}"))
if mishap.get("process", "0") != os.environ.get("JAX_PROCESS_ID", "0"):
    mishap = {}
jax.config.update("jax_num_cpu_devices", mishap.get("devices", 1))
calls = itertools.count(1)


def strike():
    if next(calls) != mishap.get("call", 1):
        return
    if "error" in mishap:
        raise JaxcaError(mishap["error"])
    if "file_size" in mishap:
        resource.setrlimit(resource.RLIMIT_FSIZE, (mishap["file_size"], mishap["file_size"]))
    if mishap.get("signal", 9):
        os.kill(os.getpid(), mishap.get("signal", 9))


def strike_after(owner, name):
    original = getattr(owner, name)

    def wrapped(*arguments, **keywords):
        result = original(*arguments, **keywords)
        strike()
        return result

    setattr(owner, name, wrapped)


if mishap.get("at") == "checkpoint":  # the save has been started, and is being written in the background
    strike_after(snapshots.Snapshots, "save")
if mishap.get("at") == "shard":  # a shard or a stage's result is written, and not yet in its place
    strike_after(files.File, "write")
if mishap.get("at") == "folder":  # a model is written, and not yet in its place
    strike_after(folder, "write_changes")
with progress.listening(lambda stage: stage.name == mishap.get("at") and stage.done and strike()):
    main()
