"""The WorkerPool resource: its models, and the CRD generated from them."""
