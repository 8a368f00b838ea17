from bnnbench.benchmarks.bench import Bench
from bnnbench.benchmarks.tables import run

run(Bench("tables"))
