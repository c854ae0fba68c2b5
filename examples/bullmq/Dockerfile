ARG BASE_IMAGE=node:20-slim
FROM ${BASE_IMAGE}
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund && npm cache clean --force
COPY *.js ./
USER 65532:65532
# Not `npm start`, and no shell: either would stand between SIGTERM and the primary.
CMD ["node", "main.js"]
