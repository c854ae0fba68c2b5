apiVersion: v2
name: workerpool
description: An operator that sizes, drains and rolls out queue workers with long jobs
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
keywords: [autoscaling, queue, workers, operator]
