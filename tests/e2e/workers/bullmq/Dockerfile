ARG BASE_IMAGE=node:20-slim
FROM ${BASE_IMAGE}
WORKDIR /app
COPY package.json ./
RUN npm install --ignore-scripts --no-audit --no-fund && npm cache clean --force
COPY *.js ./
USER 65532:65532
CMD ["node", "worker.js"]
