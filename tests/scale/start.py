"""What a forked process does first: take on its surroundings, and run a script."""

import os
import runpy
import sys

import jax

script, arguments, folder, environment, output = globals()["job"]
os.chdir(folder)
os.environ.update(environment)
for stream in (1, 2):
    os.dup2(output.fileno(), stream)
sys.stdout, sys.stderr = (os.fdopen(stream, "w", 1, closefd=False) for stream in (1, 2))  # they are pipes now
jax.config.update("jax_compilation_cache_dir", environment["JAX_COMPILATION_CACHE_DIR"])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
sys.argv = [script, *arguments]
runpy.run_path(script, run_name="__main__")
