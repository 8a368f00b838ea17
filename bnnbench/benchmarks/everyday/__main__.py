from bnnbench.benchmarks.bench import Bench
from bnnbench.benchmarks.everyday import run

run(Bench("everyday"))
