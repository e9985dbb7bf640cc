benchmarks = []
