"""One trace on a real cluster, served by a WorkerPool and by the real HPA, beside what the simulator predicts."""
