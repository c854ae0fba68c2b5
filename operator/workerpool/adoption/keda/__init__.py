"""KEDA's resources, turned into WorkerPools."""
