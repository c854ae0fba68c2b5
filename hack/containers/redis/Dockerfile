# A throwaway Redis for tests and the demo: no password, and nothing saved.
ARG BASE_IMAGE=redis:8
FROM ${BASE_IMAGE}
CMD ["redis-server", "--protected-mode", "no", "--save", ""]
