from runtimes.conftest import *  # noqa: F403  The container engines and Slurm.
