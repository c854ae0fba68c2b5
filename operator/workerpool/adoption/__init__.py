"""Reading users' manifests offline: to check them, and to convert KEDA's."""
